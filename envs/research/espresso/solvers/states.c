// The states of LANES k-points at once. Their rows are the long waves exp(iG·r), then the tails.

enum { MAX_BANDS = 16, FREE_WAVES = 6 };

typedef struct {
    Real k[3], weight, energies[MAX_BANDS], shares[MAX_BANDS];  // a share is weight times filling
    Real *kinetic, *damping, *drift;  // the last is 2k·p between tails, divided by i
    Block states, projectors, softeners;
} Group;

static int projectors;
static float strengths[4 * MAX_ATOMS];

static void list_projectors(void) {
    projectors = 0;
    FOR(a, job.atoms) FOR(m, job.elements[a]->channels > 1 ? 4 : 1)
        strengths[projectors++] = job.elements[a]->strengths[m > 0] / job.volume;
}

static inline Real wave_vector(const Group *group, int i, Real *q) {
    FOR(x, 3) q[x] = group->k[x] + g[i][x];
    return q[0] * q[0] + q[1] * q[1] + q[2] * q[2];
}

static inline Real look_up(int atom, int table, Real square) {
    Mask place = __builtin_convertvector(square * (float)PER_RY + 0.5f, Mask);
    float *values = job.elements[atom]->tables[table];
    UNROLLED FOR(l, LANES) square[l] = values[place[l]];
    return square;
}

static inline Complex phase_of(int atom, int i) {  // exp(-iG·R)
    float own = phases[atom][i], other = i ? phases[atom][i ^ 1] : own;
    return i == 1 ? (Complex){0} : (Complex){(own + other) / 2 * ONE, (other - own) / 2 * ONE};
}

// Each atom's projectors, or else its orbitals, on the first `out.rows` plane waves.
static void atomic_functions(const Group *group, Block out, bool are_projectors) {
    FOR(i, out.rows) {
        Real q[3], square = wave_vector(group, i, q);
        Complex *to = &AT(out, i, 0);
        FOR(a, job.atoms) {
            int first = are_projectors ? PROJECTOR : ORBITAL;
            *to++ = scaled(phase_of(a, i), look_up(a, first, square));
            if (are_projectors && job.elements[a]->channels < 2) continue;
            Complex p = scaled(phase_of(a, i), look_up(a, first + 1 + are_projectors, square));
            FOR(x, 3) *to++ = scaled(p, q[x]);
        }
    }
}

static Block with_strengths(Block b) {
    FOR(j, b.rows) FOR(n, b.columns) AT(b, j, n) = scaled(AT(b, j, n), strengths[j] * ONE);
    return b;
}

static void apply_hamiltonian(const Group *group, Matrix shared, Block states, Block out) {
    char *mark = top;
    multiply(as_real(out), shared, as_real(as_cas(states)), 0);
    recast(out, lows, -1);
    FOR(i, size) FOR(n, states.columns)
        AT(out, i, n) = plus_scaled(AT(out, i, n), AT(states, i, n), group->kinetic[i]);
    FOR(n, states.columns) for (int t = 0; t < tails; t += 4) {
        Complex sums[4] = {0};
        Real *drift = group->drift + t * tails;
        FOR(u, tails) UNROLLED FOR(r, 4)
            sums[r] = plus_scaled(sums[r], AT(states, lows + u, n), drift[r * tails + u]);
        UNROLLED FOR(r, 4) if (t + r < tails)
            AT(out, lows + t + r, n).re -= sums[r].im, AT(out, lows + t + r, n).im += sums[r].re;
    }
    add_product(out, group->projectors, with_strengths(overlaps(group->projectors, states, false)));
    top = mark;
}

// Rayleigh and Ritz: make the states the best ones that `trials` span. Returns their coefficients.
static Block settle(Group *group, Block trials, Block applied, int sweeps) {
    Block s = overlaps(trials, trials, true), h = overlaps(trials, applied, true);
    FOR(n, s.rows) {  // so that a redundant trial gives a high energy, and not a false state
        AT(h, n, n).re += 1e-4f * AT(s, n, n).re + 1e-17f;
        AT(s, n, n).re += 5e-6f * AT(s, n, n).re + 1e-18f;
    }
    Block vectors = whitener(s), within = overlaps(vectors, product(h, vectors), true);
    diagonalize(within, vectors, group->states.columns, sweeps);
    FOR(n, group->states.columns) group->energies[n] = AT(within, n, n).re;
    copy(group->states, product(trials, COLUMNS(vectors, 0, group->states.columns)));
    return COLUMNS(vectors, 0, group->states.columns);
}

// The preconditioner is the inverse of the kinetic energy plus the repulsive projectors. By
// Woodbury's identity, that is `damping` less the outer product of the `softeners`.
static void make_preconditioner(Group *group, Matrix shared) {
    Block damped = block(size, projectors);
    FOR(i, size) {
        Real above = group->kinetic[i] + (i < lows ? 0 : AT(shared, i, i)) - 0.6f;
        above = choose(above > 0, above, 0 * ONE);
        group->damping[i] = 1 / root(above * above + 0.25f);
        FOR(j, projectors)
            AT(damped, i, j) = scaled(AT(group->projectors, i, j), group->damping[i]);
    }
    Block s = overlaps(group->projectors, damped, true);
    FOR(j, projectors) AT(s, j, j).re += 1 / fmaxf(0.7f * strengths[j], 1e-9f);
    add_product(group->softeners, damped, whitener(s));
}

// Take `steps` steps of preconditioned descent. `known` is H times the states, or is empty.
static void refine(Group *group, Matrix shared, Block known, int steps) {
    char *mark = top;
    int bands = group->states.columns;
    Block trials = block(size, 2 * bands), applied = block(size, 2 * bands);
    Block old = COLUMNS(applied, 0, bands), moves = COLUMNS(trials, bands, bands);
    if (known.at) copy(old, known);
    else apply_hamiltonian(group, shared, group->states, old);
    FOR(step, steps) {
        char *mark = top;
        copy(trials, group->states), copy(moves, old);
        add_product(moves, group->states, negated(overlaps(group->states, old, true)));
        Block soft = negated(overlaps(group->softeners, moves, false));
        FOR(i, size) FOR(n, bands) AT(moves, i, n) = scaled(AT(moves, i, n), group->damping[i]);
        add_product(moves, group->softeners, soft);
        apply_hamiltonian(group, shared, moves, COLUMNS(applied, bands, bands));
        Block vectors = settle(group, trials, applied, 2);
        if (step + 1 < steps) copy(old, product(applied, vectors));
        top = mark;
    }
    top = mark;
}

// The first states, from the atoms' orbitals and the slowest plane waves. Returns H times them.
static Block first_states(Group *group, Matrix shared) {
    Block trials = block(size, orbitals.rows + FREE_WAVES), applied = block(size, trials.columns);
    atomic_functions(group, ROWS(trials, 0, lows), false);
    FOR(n, orbitals.rows) FOR(t, tails) {
        Complex *to = &AT(trials, lows + t, n);
        *(n % 4 ? &to->im : &to->re) = AT(orbitals, n, t) * ONE;
    }
    FOR(l, LANES) {
        bool taken[lows];
        FOR(i, lows) taken[i] = i == 1;
        FOR(n, FREE_WAVES) {
            int best = -1;
            FOR(i, lows) if (!taken[i])
                if (best < 0 || group->kinetic[i][l] < group->kinetic[best][l]) best = i;
            taken[best] = true, AT(trials, best, orbitals.rows + n).re[l] = 1;
        }
    }
    apply_hamiltonian(group, shared, trials, applied);
    return product(applied, settle(group, trials, applied, 3));
}

// The group of the k-points from `first` on, with first states for the Hamiltonian `shared`.
static void start_group(Group *group, int first, Matrix shared) {
    FOR(l, LANES) {
        FOR(x, 3) group->k[x][l] = job.k[MIN(first + l, job.points - 1)][x];
        group->weight[l] = first + l < job.points ? job.k[first + l][3] : 0;
    }
    group->kinetic = ZEROS(Real, size), group->damping = ZEROS(Real, size);
    group->drift = ZEROS(Real, (tails + 4) * tails), group->states = block(size, job.bands);
    group->projectors = block(size, projectors), group->softeners = block(size, projectors);
    char *mark = top;
    Real q[3];
    FOR(i, size) group->kinetic[i] = wave_vector(group, i < lows ? i : 0, q);
    FOR(n, tails * tails) FOR(x, 3) group->drift[n] += 2 * group->k[x] * drifts[x].at[n];
    Block whole = unset(highs, projectors);
    atomic_functions(group, whole, true);
    copy(group->projectors, ROWS(whole, 0, lows)), recast(whole, highs, 1);
    multiply(as_real(ROWS(group->projectors, lows, tails)), transposed(short_tails()),
             as_real(ROWS(whole, lows, highs - lows)), 0);
    top = mark;
    make_preconditioner(group, shared);
    refine(group, shared, first_states(group, shared), job.steps[0]);
    top = mark;
}

// Fill the states, and drop the bands that lie more than `margin` above the Fermi level.
static void fill(Group *groups, int count, float margin) {
    float below = -3, above = 3;
    FOR(halving, 24) {
        float level = (below + above) / 2, held = 0;
        FOR(n, count) FOR(b, groups[n].states.columns) FOR(l, LANES) {
            float x = (groups[n].energies[b][l] - level) / job.smearing;
            float filling = x > 3.5f ? 0 : x < -3.5f ? 2 : erfcf(x);
            held += groups[n].shares[b][l] = filling * groups[n].weight[l];
        }
        *(held > electrons ? &above : &below) = level;
    }
    FOR(n, count) for (int *bands = &groups[n].states.columns; *bands > 1; --*bands)
        if (total(choose(groups[n].energies[*bands - 1] < above + margin, ONE, 0 * ONE))) break;
}

// out += the real part of the sum of `left` times the conjugate of `right`, each by its share.
static void add_pairs(Matrix out, const Group *group, Block left, Block right) {
    char *mark = top;
    Matrix weighted = zeros(right.columns * TILE, right.rows);
    FOR(i, right.rows) FOR(n, right.columns) {
        Complex value = scaled(AT(right, i, n), group->shares[n]);
        FOR(l, TILE) AT(weighted, n * TILE + l, i) = ((float *)&value)[l];
    }
    multiply(out, as_real(left), weighted, 1);
    top = mark;
}
