// A cell's waves, and its densities and potentials, in Rydberg atomic units.
//
// A real function is a sum of Hartley's waves, cas(G·r) = cos(G·r) + sin(G·r), so it has one
// real coefficient for each G. Waves i and i ^ 1 are opposite. Wave 1 would repeat G = 0, and is
// unused.

enum { MAX_ATOMS = 4, MAX_STEPS = 16, SHELLS = 48 };
// An element's tables, as pseudo.py lays them out. A slope is the derivative by q, divided by q.
enum { LOCAL = 0, VALENCE = 2, CORE = 4, PROJECTOR = 6, ORBITAL = 10, TAIL = 12, SLOPE = 1 };
enum { TABLE = 14600, PER_RY = 200 };

typedef struct {
    float charge, average, strengths[2];
    int channels, tails, momenta[16];
    float (*tables)[TABLE];
    float *learned;  // what earlier cells have added to the atom's density, in shells of |G|
} Element;

typedef struct {
    float cell[3][3], reciprocal[3][3], positions[MAX_ATOMS][3], volume, smearing;
    float low, cutoff, field_cutoff;  // Ry: of the basis's plane waves, of states and of fields
    int atoms, bands, points, iterations, steps[MAX_STEPS], polish;
    Element *elements[MAX_ATOMS];
    float (*k)[4];  // each point and its weight
} Job;

typedef struct { int count, (*slots)[4]; Matrix out[3], back[3]; } Transform;

static Job job;
static float electrons;
static int lows, highs, waves, fields;  // how many G: in the basis, in tails, in states and in all
static int (*miller)[3], grid[3], points;
static float (*g)[3], *g2, *inverse_g2, *coulomb, *phases[MAX_ATOMS];
static Transform of_states, of_fields;

// Which of `lows`, `highs`, `waves` and `fields` is the first to count a wave.
static int class_of(const float *vector) {
    float square = vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2];
    if (square <= job.cutoff) return square > job.low;
    if (square > job.field_cutoff) return 4;
    if (square < 1.45f * job.cutoff) FOR(n, job.points) {
        float along = 0, own = 0;
        FOR(x, 3) along += job.k[n][x] * vector[x], own += job.k[n][x] * job.k[n][x];
        if (square + own - 2 * fabsf(along) <= job.cutoff) return 2;
    }
    return 3;
}

static void reach_of(int count, int *reach) {
    FOR(x, 3) reach[x] = 0;
    FOR(i, count) FOR(x, 3) if (miller[i][x] > reach[x]) reach[x] = miller[i][x];
}

static void list_waves(void) {
    int size[3], *ends[] = {&lows, &highs, &waves, &fields}, count = 0;
    FOR(x, 3) {
        int reach = sqrtf(job.field_cutoff * dot(job.cell[x], job.cell[x], 3)) / 2 / PI;
        size[x] = 2 * reach + 1;
    }
    int half = size[0] * size[1] * size[2] / 2 + 1;
    struct { int miller[3], class; float g[3]; } *all = ZEROS(typeof(*all), half);
    FOR(n, half) {
        for (int x = 0, rest = half - 1 + n; x < 3; rest /= size[x++]) {
            all[n].miller[x] = rest % size[x] - size[x] / 2;
            FOR(y, 3) all[n].g[y] += all[n].miller[x] * job.reciprocal[x][y];
        }
        all[n].class = class_of(all[n].g);
    }
    miller = reserve(24 * half), g = reserve(24 * half);
    FOR(class, 4) {
        FOR(n, half) if (all[n].class == class) {
            FOR(x, 3) miller[count + 1][x] = -(miller[count][x] = all[n].miller[x]);
            FOR(x, 3) g[count + 1][x] = -(g[count][x] = all[n].g[x]);
            count += 2;
        }
        *ends[class] = count;
    }
}

// A wave is half the sum of four products of one-dimensional waves, the last of them negative.
// The waves fill so small a box that three matrix products then beat an FFT.
static Transform transform(int count) {
    Transform t = {count, reserve(16 * count)};
    int reach[3];
    reach_of(count, reach);
    FOR(i, count) FOR(n, 4) {
        int slot = 0;
        FOR(x, 3) {
            int sign = n == x || n == 3 ? -1 : 1;
            slot = slot * (2 * reach[x] + 1) + reach[x] + sign * miller[i][x];
        }
        t.slots[i][n] = slot;
    }
    FOR(x, 3) {
        float cas[grid[x]];
        FOR(r, grid[x]) cas[r] = cosf(2 * PI * r / grid[x]) + sinf(2 * PI * r / grid[x]);
        t.out[x] = zeros(grid[x], 2 * reach[x] + 1);
        FOR(r, grid[x]) FOR(m, 2 * reach[x] + 1)
            AT(t.out[x], r, m) = cas[r * (m - reach[x] + grid[x]) % grid[x]];
        t.back[x] = transposed(t.out[x]);
    }
    return t;
}

static float *along_axes(const Matrix *by, float *values, int width) {
    int outer = by[0].columns * by[1].columns * by[2].columns;
    for (int x = 2; x >= 0; width *= by[x--].rows) {
        int from = by[x].columns, to = by[x].rows;
        outer /= from;
        float *out = reserve(4 * outer * to * width);
        if (width == 1)
            multiply(matrix(out, outer, to), matrix(values, outer, from),
                     packed(transposed(by[x])), 0);
        else FOR(n, outer)
            multiply(matrix(out + n * to * width, to, width), by[x],
                     matrix(values + n * from * width, from, width), 0);
        values = out;
    }
    return values;
}

// Each column's function on the grid, as (point, column). There is one column, or a TILE of them.
static inline float *on_grid(const Transform *t, Matrix functions) {
    int width = functions.columns;
    float *box = ZEROS(float, t->out[0].columns * t->out[1].columns * t->out[2].columns * width);
    FOR(i, t->count) if (i != 1) UNROLLED FOR(n, 4) {
        float *slot = box + t->slots[i][n] * width, *from = &AT(functions, i, 0);
        if (width == 1) *slot += (n < 3 ? 0.5f : -0.5f) * *from;
        else FOR(h, 2) ((Real *)slot)[h] += (n < 3 ? 0.5f : -0.5f) * ((Real *)from)[h];
    }
    return along_axes(t->out, box, width);
}

static inline void off_grid(const Transform *t, float *values, Matrix out) {
    int width = out.columns;
    float *box = along_axes(t->back, values, width), scale = 0.5f / points;
    FOR(i, t->count) if (i != 1) {
        float *at[4], *to = &AT(out, i, 0);
        FOR(n, 4) at[n] = box + t->slots[i][n] * width;
        FOR(j, width) to[j] = scale * (at[0][j] + at[1][j] + at[2][j] - at[3][j]);
    }
}

static float *field_on_grid(float *field) { return on_grid(&of_fields, matrix(field, fields, 1)); }

static float *field_of(float *values) {
    Matrix field = zeros(fields, 1);
    off_grid(&of_fields, values, field);
    return field.at;
}

static inline float radial(int atom, int table, int i) {
    float place = g2[i] * PER_RY, *at = job.elements[atom]->tables[table] + (int)place;
    return at[0] + (at[1] - at[0]) * (place - (int)place);
}

static inline float ionic(int atom, int i) {
    Element *element = job.elements[atom];
    return i < 2 ? element->average : radial(atom, LOCAL, i) - element->charge * coulomb[i];
}

static inline int shell(int i) { return 5 * sqrtf(g2[i]); }

static inline float atomic(int atom, int i) {
    return radial(atom, VALENCE, i) + job.elements[atom]->learned[shell(i)];
}

static void make_cell(void) {
    list_waves();
    reach_of(fields, grid);
    points = 1, electrons = 0;
    FOR(x, 3) points *= grid[x] = 2 * grid[x] + 1;
    of_states = transform(waves), of_fields = transform(fields);
    g2 = ZEROS(float, fields), inverse_g2 = ZEROS(float, fields), coulomb = ZEROS(float, fields);
    FOR(i, fields) g2[i] = g[i][0] * g[i][0] + g[i][1] * g[i][1] + g[i][2] * g[i][2];
    for (int i = 2; i < fields; i++) inverse_g2[i] = 1 / g2[i];
    FOR(i, fields) coulomb[i] = 8 * PI * expf(-g2[i] / 4) * inverse_g2[i];
    FOR(a, job.atoms) {
        float *at = job.positions[a], *phase = phases[a] = ZEROS(float, fields);
        FOR(i, fields) phase[i] = g[i][0] * at[0] + g[i][1] * at[1] + g[i][2] * at[2];
        FOR(i, fields) phase[i] = sqrtf(2) * sinf(phase[i] + PI / 4);
        phase[1] = 0, electrons += job.elements[a]->charge;
    }
}

// Perdew and Zunger's potential as a field, and in `energy` their energy for a unit of volume.
static float *lda(const float *density, const float *core, float *energy) {
    float *whole = ZEROS(float, fields), sum = 0;
    FOR(i, fields) whole[i] = density[i] + core[i];
    float *values = field_on_grid(whole);
    FOR(r, points) {
        float n = fabsf(values[r]) + 1e-10f, log = (logf(3 / (4 * PI)) - logf(n)) / 3;
        float half = expf(log / 2), rs = half * half, exchange = -0.4581653f / rs;
        float below = 1 / (1 + 1.0529f * half + 0.3334f * rs), thin = -0.1423f * below;
        float dense = 0.0311f * log - 0.048f + 0.002f * rs * log - 0.0116f * rs;
        float thin_potential = thin * below * (1 + 1.2283833f * half + 0.4445333f * rs);
        float dense_potential = dense - (0.0311f + 0.002f * rs * log - 0.0096f * rs) / 3;
        float is_dense = rs < 1;  // a factor, since a branch would not be vectorised
        sum += 2 * n * (exchange + thin + is_dense * (dense - thin));
        values[r] = exchange * 8 / 3 + 2 * thin_potential;
        values[r] += 2 * is_dense * (dense_potential - thin_potential);
    }
    *energy = sum / points;
    return field_of(values);
}
