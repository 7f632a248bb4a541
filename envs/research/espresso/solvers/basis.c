// One small real basis for the periodic parts of the states at every k-point: the long waves, and
// "tails". A tail is a fixed sum of short waves, shaped like an atom's states near its nucleus.

static int size, tails;  // of the basis, and of its second part
static Matrix tail;      // (wave, tail), orthonormal, and padded with zeros to whole TILEs
static Matrix orbitals;  // (orbital, tail): the tails' part in each atom's s and p orbitals
static Matrix drifts[3];  // momentum between tails, divided by i
static float **tail_on_grid;
static int *offsets, span;  // each wave's place in a box that holds its sum with any long wave

static inline void harmonics(int momentum, const float *v, float *out) {
    float x = v[0], y = v[1], z = v[2], a = x * x - y * y, b = x * x + y * y, c = 4 * z * z - b;
    if (momentum == 0) out[0] = 1;
    if (momentum == 1) out[0] = x, out[1] = y, out[2] = z;
    if (momentum == 2)
        out[0] = x * y, out[1] = x * z, out[2] = y * z, out[3] = a, out[4] = 2 * z * z - b;
    if (momentum == 3) {
        out[0] = x * (a - 2 * y * y), out[1] = y * (a + 2 * x * x), out[2] = x * y * z;
        out[3] = z * a, out[4] = x * c, out[5] = y * c, out[6] = z * (2 * z * z - 3 * b);
    }
}

// Fill rows from `row` on with the short waves of a table times harmonics. Returns the next row.
static int centre(Matrix out, int row, int atom, int table, int momentum) {
    for (int i = lows; i < highs; i += 2) {
        float angular[7], value = radial(atom, table, i), *phase = phases[atom] + i;
        float own = value * phase[momentum % 2];
        float opposite = value * (momentum % 2 ? -phase[0] : phase[1]);
        harmonics(momentum, g[i], angular);
        for (int m = 0; m <= 2 * momentum; m++) {
            AT(out, row + m, i - lows) = own * angular[m];
            AT(out, row + m, i + 1 - lows) = opposite * angular[m];
        }
    }
    return row + 2 * momentum + 1;
}

static Matrix short_tails(void) {
    Matrix columns = COLUMNS(tail, 0, tails);
    return ROWS(columns, lows, highs - lows);
}

static void make_tails(void) {
    int count = highs - lows, row = 0;
    tails = 0;
    FOR(a, job.atoms) FOR(t, job.elements[a]->tails) tails += 2 * job.elements[a]->momenta[t] + 1;
    size = lows + tails;
    tail = zeros(waves, (tails + TILE - 1) / TILE * TILE), orbitals = zeros(4 * job.atoms, tails);
    FOR(x, 3) drifts[x] = zeros(tails, tails);
    char *mark = top;
    Matrix raw = zeros(tails + orbitals.rows, count), moved = zeros(tails, count);
    FOR(a, job.atoms) FOR(t, job.elements[a]->tails)
        row = centre(raw, row, a, TAIL + t, job.elements[a]->momenta[t]);
    FOR(a, job.atoms) FOR(l, 2) row = centre(raw, row, a, ORBITAL + l, l);
    FOR(t, tails) {
        float *own = &AT(raw, t, 0);
        FOR(u, t) {
            float *other = &AT(raw, u, 0), part = dot(own, other, count);
            FOR(i, count) own[i] -= part * other[i];
        }
        float scale = 1 / sqrtf(dot(own, own, count));
        FOR(i, count) AT(tail, lows + i, t) = own[i] *= scale;
    }
    multiply(orbitals, ROWS(raw, tails, orbitals.rows), short_tails(), 0);
    FOR(x, 3) {
        FOR(t, tails) FOR(i, count) AT(moved, t, i) = AT(raw, t, i ^ 1) * -g[lows + i][x];
        multiply(drifts[x], moved, short_tails(), 0);
    }
    top = mark;
}

static void make_basis(void) {
    make_tails();
    tail_on_grid = ZEROS(float *, tail.columns / TILE);
    FOR(n, tail.columns / TILE) {
        tail_on_grid[n] = reserve(4 * points * TILE);
        char *mark = top;
        float *values = on_grid(&of_states, COLUMNS(tail, n * TILE, TILE));
        memcpy(tail_on_grid[n], values, 4 * points * TILE);
        top = mark;
    }
    int low[3], high[3];
    reach_of(lows, low), reach_of(waves, high);
    offsets = ZEROS(int, fields), span = 1;
    FOR(x, 3) {
        FOR(i, fields) offsets[i] += span * miller[i][x];
        span *= fmaxf(grid[x], 2 * (low[x] + high[x]) + 1);
    }
}

// The potential times each basis function, as (wave, function). The long waves get only `rows`
// rows. The product of waves G and H is cos(G - H) + sin(G + H).
static Matrix potential_times_basis(float *potential, int rows) {
    Matrix out = zeros(waves, lows + tail.columns);
    char *mark = top;
    float *even = ZEROS(float, span) + span / 2, *odd = ZEROS(float, span) + span / 2;
    FOR(i, fields) {
        even[offsets[i]] = (potential[i] + potential[i ^ 1]) / 2;
        odd[offsets[i]] = (potential[i] - potential[i ^ 1]) / 2;
    }
    *even = potential[0], *odd = 0;
    FOR(i, rows) FOR(j, lows)
        AT(out, i, j) = even[offsets[i] - offsets[j]] + odd[offsets[i] + offsets[j]];
    float *values = field_on_grid(potential);
    FOR(n, tail.columns / TILE) {
        char *mark = top;
        Complex *both = reserve(4 * points * TILE), *own = (Complex *)tail_on_grid[n];
        FOR(r, points) both[r] = scaled(own[r], values[r] * ONE);
        off_grid(&of_states, (float *)both, COLUMNS(out, lows + n * TILE, TILE));
        top = mark;
    }
    top = mark;
    return COLUMNS(out, 0, size);
}

// What the Hamiltonians of all k-points share: the local potential, and the tails' kinetic energy.
static Matrix shared_hamiltonian(Matrix applied) {
    Matrix h = zeros(size, size), lower = ROWS(h, lows, tails), both = zeros(highs - lows, tails);
    FOR(i, lows) FOR(j, size) AT(h, i, j) = AT(applied, i, j);
    FOR(t, tails) FOR(j, lows) AT(lower, t, j) = AT(applied, j, lows + t);
    for (int i = lows; i < highs; i++) FOR(t, tails)
        AT(both, i - lows, t) = AT(applied, i, lows + t) + g2[i] * AT(tail, i, t);
    multiply(COLUMNS(lower, lows, tails), transposed(short_tails()), both, 0);
    return h;
}

// The density that has `pairs` of each wave times each basis function: the reverse of the above.
static float *density_of(Matrix pairs, int rows) {
    float *density = ZEROS(float, fields);
    char *mark = top;
    float *even = ZEROS(float, span) + span / 2, *odd = ZEROS(float, span) + span / 2;
    FOR(i, rows) FOR(j, lows) {
        even[offsets[i] - offsets[j]] += AT(pairs, i, j);
        odd[offsets[i] + offsets[j]] += AT(pairs, i, j);
    }
    float *values = ZEROS(float, points);
    FOR(n, tail.columns / TILE) {
        char *mark = top;
        Complex *other = (Complex *)on_grid(&of_states, COLUMNS(pairs, lows + n * TILE, TILE));
        Complex *own = (Complex *)tail_on_grid[n];
        FOR(r, points) values[r] += total(own[r].re * other[r].re + own[r].im * other[r].im);
        top = mark;
    }
    float *of_tails = field_of(values);
    FOR(i, fields) {
        int at = offsets[i];
        density[i] = (of_tails[i] + (even[at] + even[-at] + odd[at] - odd[-at]) / 2) / job.volume;
    }
    density[0] = electrons / job.volume, density[1] = 0;
    top = mark;
    return density;
}

// The density of a density matrix in the basis.
static float *density_of_matrix(Matrix within) {
    Matrix pairs = zeros(waves, lows + tail.columns), right = COLUMNS(pairs, lows, tails);
    FOR(i, lows) FOR(j, size) AT(pairs, i, j) = AT(within, i, j) * (j < lows ? 1 : 2);
    Matrix lower = ROWS(within, lows, tails);
    multiply(ROWS(right, lows, highs - lows), short_tails(), COLUMNS(lower, lows, tails), 0);
    return density_of(pairs, lows);
}

// Turn the first rows from coefficients of exp(iG·r) to those of cas(G·r), or back if sign is -1.
static void recast(Block b, int rows, float sign) {
    for (int i = 2; i < rows; i += 2) FOR(j, b.columns) {
        Complex own = AT(b, i, j), other = AT(b, i + 1, j);
        Complex mean = {(own.re + other.re) / 2, (own.im + other.im) / 2};
        Complex turned = {(other.im - own.im) / 2, (own.re - other.re) / 2};
        AT(b, i, j) = plus_scaled(mean, turned, sign * ONE);
        AT(b, i + 1, j) = plus_scaled(mean, turned, -sign * ONE);
    }
    FOR(j, b.columns) AT(b, 1, j) = (Complex){0};
}

static Block as_cas(Block b) {
    Block out = copied(b);
    recast(out, lows, 1);
    return out;
}
