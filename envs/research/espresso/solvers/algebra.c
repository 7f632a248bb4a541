// Memory and matrices. The vectors are GCC's own, so any processor will do.

#include <math.h>
#include <stdbool.h>
#include <string.h>

#define FOR(i, count) for (int i = 0; i < (count); i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define UNROLLED _Pragma("GCC unroll 8")
#define AT(m, i, j) (m).at[(i) * (m).down + (j) * (m).across]
#define PI 3.14159265f
enum { LANES = 8, TILE = 2 * LANES };

// Each lane of a vector belongs to another k-point, so small matrices need no shuffles.
typedef float Real __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int Mask __attribute__((vector_size(4 * LANES)));
typedef struct { Real re, im; } Complex;
typedef struct { float *at; int rows, columns, down, across; } Matrix;
typedef struct { Complex *at; int rows, columns, down, across; } Block;

// A stack, which a function frees by putting `top` back. It holds cells of a few atoms.
static char memory[1 << 28] __attribute__((aligned(64))), *top;

static void *reserve(long bytes) {
    top += (bytes + 63) & -64;
    return top - ((bytes + 63) & -64);
}
#define ZEROS(type, count) \
    ((type *)memset(reserve(sizeof(type) * (count)), 0, sizeof(type) * (count)))

static Matrix matrix(float *at, int rows, int columns) {
    return (Matrix){at, rows, columns, columns, 1};
}
static Matrix zeros(int rows, int columns) {
    return matrix(ZEROS(float, rows * columns), rows, columns);
}
static Matrix transposed(Matrix m) { return (Matrix){m.at, m.columns, m.rows, m.across, m.down}; }
static Block unset(int rows, int columns) {
    return (Block){reserve(sizeof(Complex) * rows * columns), rows, columns, columns, 1};
}
static Block block(int rows, int columns) {
    return (Block){ZEROS(Complex, rows * columns), rows, columns, columns, 1};
}
static Matrix as_real(Block b) {
    return (Matrix){(float *)b.at, b.rows, b.columns * TILE, b.down * TILE, 1};
}
#define ROWS(m, first, count) \
    ((typeof(m)){&AT(m, first, 0), count, (m).columns, (m).down, (m).across})
#define COLUMNS(m, first, count) \
    ((typeof(m)){&AT(m, 0, first), (m).rows, count, (m).down, (m).across})

static Matrix packed(Matrix m) {
    Matrix out = zeros(m.rows, m.columns);
    FOR(i, m.rows) FOR(j, m.columns) AT(out, i, j) = AT(m, i, j);
    return out;
}

static float dot(const float *a, const float *b, int count) {
    float sum = 0;
    FOR(i, count) sum += a[i] * b[i];
    return sum;
}

static inline Real choose(Mask when, Real yes, Real no) {
    return (Real)(((Mask)yes & when) | ((Mask)no & ~when));
}

// out = a b, or out += a b. The rows of b and out are contiguous, and are read in whole TILEs.
static __attribute__((noipa)) void multiply(Matrix out, Matrix a, Matrix b, bool add) {
    for (int j = 0; j < b.columns; j += TILE)
        for (int i = 0; i < a.rows; i += 6) {
            Real sums[6][2] = {0};
            const float *rows[6], *right = b.at + j;
            UNROLLED FOR(r, 6) rows[r] = &AT(a, MIN(i + r, a.rows - 1), 0);
            for (long k = 0, at = 0; k < a.columns; k++, at += a.across, right += b.down)
                UNROLLED FOR(r, 6) UNROLLED FOR(h, 2)
                    sums[r][h] += rows[r][at] * ((Real *)right)[h];
            UNROLLED FOR(r, 6) if (i + r < a.rows) UNROLLED FOR(h, 2) {
                Real *to = (Real *)(out.at + (i + r) * out.down + j) + h;
                Real value = add ? *to + sums[r][h] : sums[r][h];
                Mask inside = (Mask){0, 1, 2, 3, 4, 5, 6, 7} < b.columns - j - h * LANES;
                *to = j + TILE <= b.columns ? value : choose(inside, value, *to);
            }
        }
}

static inline Real root(Real x) {
    FOR(l, LANES) x[l] = sqrtf(x[l]);
    return x;
}
static inline float total(Real x) {
    float sum = 0;
    FOR(l, LANES) sum += x[l];
    return sum;
}
static inline Real norm(Complex a) { return a.re * a.re + a.im * a.im; }
static inline Complex conjugate(Complex a) { return (Complex){a.re, -a.im}; }
static inline Complex scaled(Complex a, Real by) { return (Complex){a.re * by, a.im * by}; }
static inline Complex plus_scaled(Complex sum, Complex a, Real by) {
    return (Complex){sum.re + a.re * by, sum.im + a.im * by};
}
static inline Complex plus_product(Complex sum, Complex a, Complex b) {
    return (Complex){sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}
static const Real ONE = {1, 1, 1, 1, 1, 1, 1, 1};

static void copy(Block out, Block from) {
    FOR(i, from.rows) FOR(j, from.columns) AT(out, i, j) = AT(from, i, j);
}

static Block copied(Block b) {
    Block out = unset(b.rows, b.columns);
    copy(out, b);
    return out;
}

// out += a b in each lane. With `inner`, a is conjugated; with `upper`, out's lower part is left.
static inline __attribute__((always_inline)) void
contract(Block out, Block a, Block b, bool inner, bool upper) {
    for (int first = 0; first < a.columns; first += 32)  // so that both stay in the cache
        for (int i = 0; i < a.rows; i += 2)
            for (int j = upper ? i : 0; j < b.columns; j += 2) {
                int is[] = {i, MIN(i + 1, a.rows - 1)}, js[] = {j, MIN(j + 1, b.columns - 1)};
                Complex sums[2][2];
                UNROLLED FOR(r, 2) UNROLLED FOR(c, 2) sums[r][c] = AT(out, is[r], js[c]);
                for (long k = first; k < MIN(first + 32, a.columns); k++)
                    UNROLLED FOR(r, 2) UNROLLED FOR(c, 2) {
                        Complex left = inner ? conjugate(AT(a, is[r], k)) : AT(a, is[r], k);
                        sums[r][c] = plus_product(sums[r][c], left, AT(b, k, js[c]));
                    }
                UNROLLED FOR(r, 2) UNROLLED FOR(c, 2) AT(out, is[r], js[c]) = sums[r][c];
            }
}

static __attribute__((noipa, optimize("no-associative-math"))) void
add_product(Block out, Block a, Block b) {
    contract(out, a, b, false, false);
}

static Block product(Block a, Block b) {
    Block out = block(a.rows, b.columns);
    add_product(out, a, b);
    return out;
}

// a† b. If that is known to be `hermitian`, only half of it is worked out.
static __attribute__((noipa, optimize("no-associative-math"))) Block
overlaps(Block a, Block b, bool hermitian) {
    Block out = block(a.columns, b.columns);
    contract(out, (Block){a.at, a.columns, a.rows, a.across, a.down}, b, true, hermitian);
    if (hermitian) FOR(i, out.rows) FOR(j, i) AT(out, i, j) = conjugate(AT(out, j, i));
    return out;
}

static Block negated(Block b) {
    FOR(i, b.rows) FOR(j, b.columns) AT(b, i, j) = scaled(AT(b, i, j), -ONE);
    return b;
}

// The triangular t that makes t† s t the unit matrix, by Cholesky's method.
static Block whitener(Block s) {
    Block t = block(s.rows, s.rows);
    FOR(j, s.rows) {
        Real left = AT(s, j, j).re, least = 1e-6f * left + 1e-20f;
        AT(t, j, j).re = ONE;
        FOR(i, j) {
            Complex part = {0};
            FOR(m, i + 1) part = plus_product(part, conjugate(AT(t, m, i)), AT(s, m, j));
            left -= norm(part), part = scaled(part, -ONE);
            FOR(m, i + 1) AT(t, m, j) = plus_product(AT(t, m, j), AT(t, m, i), part);
        }
        Real scale = 1 / root(choose(left > least, left, least));
        FOR(m, j + 1) AT(t, m, j) = scaled(AT(t, m, j), scale);
    }
    return t;
}

static inline void rotate(Complex *p, Complex *q, Real cosine, Complex sine) {
    Complex lower = plus_product(scaled(*p, cosine), *q, sine);
    *q = plus_product(scaled(*q, cosine), *p, (Complex){-sine.re, sine.im});
    *p = lower;
}

// Jacobi's rotations of h and of the columns of `vectors`, which put the lowest `wanted` first.
static void diagonalize(Block h, Block vectors, int wanted, int sweeps) {
    FOR(sweep, sweeps) FOR(p, sweep ? wanted : h.rows) for (int q = p + 1; q < h.rows; q++) {
        Complex off = {AT(h, p, q).re + 1e-9f, AT(h, p, q).im};
        Real half = (AT(h, q, q).re - AT(h, p, p).re) / 2, mean = AT(h, p, p).re + half;
        Real size = norm(off), radius = root(half * half + size);
        Real side = choose(half > 0, half + radius, size / (radius - half));
        Real scale = 1 / root(side * side + size), cosine = side * scale;
        Complex sine = scaled(conjugate(off), -scale);
        FOR(i, h.rows) {
            Complex left = AT(h, i, p), right = AT(h, i, q);
            rotate(&left, &right, cosine, sine);
            AT(h, i, p) = left, AT(h, p, i) = conjugate(left);
            AT(h, i, q) = right, AT(h, q, i) = conjugate(right);
            rotate(&AT(vectors, i, p), &AT(vectors, i, q), cosine, sine);
        }
        AT(h, p, p) = (Complex){mean - radius}, AT(h, q, q) = (Complex){mean + radius};
        AT(h, p, q) = AT(h, q, p) = (Complex){0};
    }
}
