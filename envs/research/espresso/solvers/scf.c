// A plane-wave LDA calculation in single precision. It iterates in a small basis, and then takes
// one step in the reference's own basis. Compile this file, and call `label`.

#include "algebra.c"
#include "cell.c"
#include "basis.c"
#include "states.c"
#include "forces.c"

typedef struct { float *valence, *core, *local; } Atoms;  // fields that are sums over the atoms

// Give the short waves the values that first-order perturbation theory asks for, within the
// reference's cutoff. `applied` is the potential times the basis.
static Block polished(const Group *group, Block states, Block betas, Matrix applied) {
    Block pushes = block(waves, states.columns), short_pushes = ROWS(pushes, lows, waves - lows);
    multiply(as_real(short_pushes), ROWS(applied, lows, waves - lows),
             as_real(as_cas(group->states)), 0);
    recast(pushes, waves, -1);
    Block parts = with_strengths(overlaps(group->projectors, group->states, false));
    add_product(short_pushes, ROWS(betas, lows, waves - lows), parts);
    for (int i = lows; i < waves; i++) {
        Real q[3], square = wave_vector(group, i, q);
        Real step = choose(square <= job.cutoff, -1 / (square - 1), 0 * ONE);
        FOR(n, states.columns) {
            Complex push = plus_scaled(AT(pushes, i, n), AT(states, i, n), 1 - group->energies[n]);
            AT(states, i, n) = scaled(push, step);
        }
    }
    Block excess = overlaps(states, states, true);  // Löwdin's orthonormalisation, to first order
    FOR(m, excess.rows) FOR(n, excess.rows) AT(excess, m, n) = scaled(AT(excess, m, n), -ONE / 2);
    FOR(n, excess.rows) AT(excess, n, n).re += 1.5f;
    return product(states, excess);
}

// Add the group's part in the label, and if it is polished, in the density's `pairs`.
static void finish(Label *label, const Group *group, Matrix applied, Matrix pairs) {
    char *mark = top;
    int rows = job.polish ? waves : highs;
    Block states = block(rows, group->states.columns), betas = unset(rows, projectors);
    Block small = as_cas(group->states);
    copy(states, ROWS(small, 0, lows));
    multiply(as_real(ROWS(states, lows, highs - lows)), short_tails(),
             as_real(ROWS(small, lows, tails)), 0);
    Block before = job.polish ? copied(states) : states;
    recast(states, rows, -1);
    atomic_functions(group, betas, true);
    if (job.polish) states = polished(group, states, betas, applied);
    add_states(label, group, states, betas);
    if (job.polish) {  // the density is taken to first order in the change
        recast(states, rows, 1);
        FOR(i, rows) FOR(n, states.columns) AT(states, i, n) =
            plus_scaled(scaled(AT(states, i, n), 2 * ONE), AT(before, i, n), -ONE);
        add_pairs(pairs, group, states, small);
    }
    top = mark;
}

static float *density_of_states(const Group *groups, int count) {
    Matrix within = zeros(size, size);
    FOR(n, count) {
        char *mark = top;
        Block states = as_cas(groups[n].states);
        add_pairs(within, groups + n, states, states);
        top = mark;
    }
    return density_of_matrix(within);
}

// What damps a step of the density: the inverse dielectric function of an electron gas that
// responds 1.7 times as strongly as a uniform one.
static float *screening(void) {
    float fermi = cbrtf(3 * PI * PI * electrons / job.volume), *out = ZEROS(float, fields);
    for (int i = 2; i < fields; i++) {
        float y = sqrtf(g2[i]) / 2 / fermi;
        float lindhard = 0.5f + (1 - y * y) / 4 / y * logf((1 + y) / (fabsf(1 - y) + 1e-6f));
        float kernel = 8 * PI * inverse_g2[i] - 1.2f * PI / fermi / fermi;
        out[i] = 1 / (1 + 1.7f * fermi / 2 / PI / PI * lindhard * kernel);
    }
    return out;
}

// Pulay's mixing. Rows of `history` are earlier changes of the error and of the next density, with
// the former orthonormal. Row `turn` holds this turn's values, until the next makes it a change.
static void mix(float *given, const float *found, const float *damping, Matrix history, int turn) {
    float *error = &AT(history, turn, 0), *next = error + fields;
    FOR(i, fields) {
        error[i] = (found[i] - given[i]) * sqrtf(inverse_g2[i] + 0.1f);
        next[i] = given[i] + damping[i] * (found[i] - given[i]);
    }
    memcpy(given, next, 4 * fields);
    if (!turn) return;
    float *change = &AT(history, turn - 1, 0);
    FOR(i, 2 * fields) change[i] -= error[i];
    FOR(n, turn - 1) {
        float *other = &AT(history, n, 0), part = dot(change, other, fields);
        FOR(i, 2 * fields) change[i] -= part * other[i];
    }
    float scale = 1 / sqrtf(dot(change, change, fields) + 1e-16f);
    FOR(i, 2 * fields) change[i] *= scale;
    FOR(n, turn) {
        float *other = &AT(history, n, 0), part = dot(error, other, fields);
        FOR(i, fields) given[i] -= part * other[fields + i];
    }
}

// Move each element's density towards what this cell found, so that later cells start closer.
static void learn(const float *first, const float *last) {
    FOR(a, job.atoms) {
        float along[SHELLS] = {0}, weight[SHELLS] = {0};
        for (int i = 2; i < waves; i++) {
            along[shell(i)] += (last[i] - first[i]) * job.volume * phases[a][i];
            weight[shell(i)] += phases[a][i] * phases[a][i];
        }
        FOR(n, SHELLS) job.elements[a]->learned[n] += 0.15f * along[n] / (weight[n] + 8);
    }
}

static Atoms superpose(void) {
    Atoms sums = {ZEROS(float, fields), ZEROS(float, fields), ZEROS(float, fields)};
    FOR(a, job.atoms) FOR(i, fields) {
        float phase = phases[a][i] / job.volume;
        sums.valence[i] += atomic(a, i) * phase;
        sums.core[i] += radial(a, CORE, i) * phase;
        sums.local[i] += ionic(a, i) * phase;
    }
    sums.valence[0] = electrons / job.volume;
    return sums;
}

// Add the cell's forces in Ry/bohr and its stress in Ry/bohr³ to `out`.
void label(const Job *asked, Label *out) {
    job = *asked, top = memory;
    make_cell(), make_basis(), list_projectors();
    int count = (job.points + LANES - 1) / LANES;
    Group *groups = ZEROS(Group, count);
    Atoms atoms = superpose();
    Matrix history = zeros(job.iterations, 2 * fields), applied;
    float *given = packed(matrix(atoms.valence, fields, 1)).at, *damping = screening(), *xc, energy;
    for (int turn = 0;; turn++) {
        bool last = turn + 1 == job.iterations;
        char *mark = top;
        float *potential = ZEROS(float, fields);  // with an average of 0
        xc = lda(given, atoms.core, &energy);
        for (int i = 2; i < fields; i++)
            potential[i] = atoms.local[i] + xc[i] + 8 * PI * inverse_g2[i] * given[i];
        applied = potential_times_basis(potential, last && job.polish ? waves : lows);
        Matrix shared = shared_hamiltonian(applied);
        FOR(n, count) {
            if (turn) refine(groups + n, shared, (Block){0}, job.steps[turn]);
            else start_group(groups + n, n * LANES, shared);
        }
        fill(groups, count, last ? 2.2f * job.smearing : turn ? 0.12f : 0.25f);
        if (last) break;
        mix(given, density_of_states(groups, count), damping, history, turn);
        if (turn) top = mark;  // the first turn's memory holds the groups
    }
    Matrix pairs = zeros(waves, lows + tail.columns);
    FOR(n, count) finish(out, groups + n, applied, pairs);
    float *found = job.polish ? density_of(pairs, waves) : density_of_states(groups, count);
    add_fields(out, found, atoms.core, given, xc), add_ions(out);
    FOR(i, fields) given[i] += damping[i] * (found[i] - given[i]);
    if (job.iterations > 1) learn(atoms.valence, given);
}
