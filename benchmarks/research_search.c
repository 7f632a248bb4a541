/* The inner loops of research_search.py: forces from tables, relaxation, dynamics with swaps of
   unlike atoms, and basin hopping. One particle at a time. Masses are 1. */
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { ATOMS = 400, NEAR = 128, MEMORY = 6 };
typedef float v4 __attribute__((vector_size(16), aligned(4)));
#define EACH(i) for (int i = 0; i < n; i++)

/* A table's rows are evenly spaced in r^2: the pair energy, the density, and their slopes over r. */
static const v4 *tables;
static int n, kinds, points, *kind, count[ATOMS], lower[ATOMS], near[ATOMS][NEAR];
static float cut2, scale, rho[ATOMS];
static const float SKIN = 0.9f;
static v4 *x, listed[ATOMS], f[ATOMS];
static uint64_t state;

static inline float uniform(void) {
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return ((state >> 41) + 0.5f) / (1 << 23);
}
static inline int below(int limit) { return (int)(uniform() * (double)limit); }
static inline float dot(v4 a, v4 b) { v4 c = a * b; return c[0] + c[1] + c[2]; }

void setup(int atoms, int elements, int rows, float cutoff, const v4 *values, int seed) {
  n = atoms, kinds = elements, points = rows, tables = values;
  cut2 = cutoff * cutoff, scale = (rows - 2) / cut2;
  state = 0x9E3779B97F4A7C15u * (seed + 1);
  EACH(i) listed[i] = (v4){1e6f};
}

static inline v4 between(const v4 *table, float at) {
  int row = at;
  return table[row] + (table[row + 1] - table[row]) * (at - row);
}

static inline v4 lookup(int a, int b, float r2) {
  return between(tables + (a * kinds + b) * points, r2 * scale);
}

/* Each atom's list has its neighbours of lower index first. */
static void relist(void) {
  float axes[3][ATOMS], moved = 0, reach = sqrtf(cut2) + SKIN;
  EACH(i) moved = fmaxf(moved, dot(x[i] - listed[i], x[i] - listed[i]));
  if (moved < 0.4f * SKIN * SKIN) return;
  EACH(i) for (int k = 0; k < 3; k++) axes[k][i] = x[i][k];
  EACH(i) {
    int m = 0, found[ATOMS], close[ATOMS];
    for (int j = 0; j < i; j++) {
      float a = axes[0][j] - axes[0][i], b = axes[1][j] - axes[1][i], c = axes[2][j] - axes[2][i];
      close[j] = a * a + b * b + c * c < reach * reach;
    }
    for (int j = 0; j < i; j++) found[m] = j, m += close[j];
    m = m < NEAR ? m : NEAR, memcpy(near[i], found, m * sizeof *found);
    count[i] = lower[i] = m, listed[i] = x[i];
    for (int k = 0; k < m; k++)
      if (count[near[i][k]] < NEAR) near[near[i][k]][count[near[i][k]]++] = i;
  }
}

static double forces(void) {
  static v4 apart[ATOMS * NEAR], terms[ATOMS * NEAR];
  static float squares[ATOMS * NEAR], slope[ATOMS], density[ATOMS];
  static int other[ATOMS * NEAR], first[ATOMS + 1], offset[ATOMS];
  const float limit = cut2, rows = scale;
  double energy = 0;
  int m = 0;
  relist();
  EACH(i) {
    const v4 here = x[i];
    for (int k = 0, end = lower[i]; k < end; k++) {
      int j = near[i][k];
      v4 d = here - x[j];
      float r2 = dot(d, d);
      apart[m] = d, squares[m] = r2, other[m] = j, m += r2 < limit;
    }
    first[i + 1] = m;
  }
  EACH(i) {
    const v4 *own = tables + kind[i] * kinds * points;
    v4 sum = {0};
    for (int k = first[i], end = first[i + 1]; k < end; k++) {
      int j = other[k];
      v4 t = terms[k] = between(own + offset[j], squares[k] * rows);
      sum += t, density[j] += t[1];
    }
    energy += sum[0], density[i] = sum[1] + 1e-6f, offset[i] = kind[i] * points;
  }
  EACH(i) rho[i] = density[i], slope[i] = 0.5f / sqrtf(rho[i]), energy -= sqrtf(rho[i]);
  EACH(i) {
    v4 sum = {0};
    for (int k = first[i]; k < first[i + 1]; k++) {
      v4 push = apart[k] * ((slope[i] + slope[other[k]]) * terms[k][3] - terms[k][2]);
      sum += push, f[other[k]] -= push;
    }
    f[i] = sum;
  }
  EACH(i) f[i][3] = 0;
  return energy;
}

static float inner(const v4 *a, const v4 *b) {
  v4 sum = {0};
  EACH(i) sum += a[i] * b[i];
  return sum[0] + sum[1] + sum[2];
}

/* L-BFGS with capped steps. It gives up once the energy is unlikely to fall below `hope`. */
double relax(v4 *positions, int *types, float tolerance, double hope) {
  static v4 s[MEMORY][ATOMS], y[MEMORY][ATOMS], step[ATOMS];
  float sy[MEMORY], alpha[MEMORY], guess = 0.1f;
  x = positions, kind = types;
  double energy = forces();
  for (int turn = 0, kept = 0; turn < 300; turn++) {
    float norm = inner(f, f), longest = 1e-12f;
    if (norm < tolerance * tolerance || (turn > 1 && energy - 0.6 * norm > hope)) break;
    int oldest = kept > MEMORY ? kept - MEMORY : 0, slot = kept % MEMORY;
    EACH(i) step[i] = f[i];
    for (int k = kept - 1; k >= oldest; k--) {
      int m = k % MEMORY;
      alpha[m] = inner(s[m], step) / sy[m];
      EACH(i) step[i] -= alpha[m] * y[m][i];
    }
    EACH(i) step[i] *= guess;
    for (int k = oldest; k < kept; k++) {
      int m = k % MEMORY;
      float weight = alpha[m] - inner(y[m], step) / sy[m];
      EACH(i) step[i] += weight * s[m][i];
    }
    EACH(i) longest = fmaxf(longest, dot(step[i], step[i]));
    float shrink = fminf(1, 0.25f / sqrtf(longest));
    EACH(i) s[slot][i] = shrink * step[i], x[i] += s[slot][i], y[slot][i] = f[i];
    energy = forces();
    EACH(i) y[slot][i] -= f[i];
    sy[slot] = inner(s[slot], y[slot]);
    if (sy[slot] > 1e-12f) guess = sy[slot] / inner(y[slot], y[slot]), kept++;
    else guess = 0.1f, kept = 0;
  }
  return energy;
}

/* Change one atom's element in place, with the densities, and return the change in energy. */
static float transmute(int i, int to) {
  float change = 0, own = rho[i];
  for (int k = 0; k < count[i]; k++) {
    int j = near[i][k];
    float r2 = fminf(dot(x[i] - x[j], x[i] - x[j]), cut2);
    v4 t = lookup(to, kind[j], r2) - lookup(kind[i], kind[j], r2);
    change += t[0] + sqrtf(rho[j]), rho[j] = fmaxf(rho[j] + t[1], 1e-6f);
    change -= sqrtf(rho[j]), own += t[1];
  }
  own = fmaxf(own, 1e-6f), change += sqrtf(rho[i]) - sqrtf(own);
  rho[i] = own, kind[i] = to;
  return change;
}

/* Swap two random unlike atoms if that costs under `limit`. */
static void swap(float limit) {
  int i, j;
  float before[ATOMS];
  do i = below(n), j = below(n); while (kind[i] == kind[j]);
  int a = kind[i], b = kind[j];
  memcpy(before, rho, n * sizeof *rho);
  float cost = transmute(i, b);
  cost += transmute(j, a);
  if (cost >= limit) kind[i] = a, kind[j] = b, memcpy(rho, before, n * sizeof *rho);
}

/* Dynamics from one kT to another, with Metropolis swaps. */
void anneal(v4 *positions, int *types, float hot, float cold, int steps) {
  static v4 v[ATOMS];
  const float dt = 0.16f;
  x = positions, kind = types;
  EACH(i) v[i] = ((v4){uniform(), uniform(), uniform(), 0.5f} - 0.5f) * sqrtf(24 * hot);
  for (int step = 0; step < steps; step++) {
    float kt = hot + (cold - hot) * step / steps;
    forces();
    if (step % 10 == 0) {
      for (int k = 0; k < n / 4; k++) swap(-kt * logf(uniform()));
      forces();
      EACH(i) v[i] = 0.95f * v[i] + ((v4){uniform(), uniform(), uniform(), 0.5f} - 0.5f) *
                                        sqrtf(12 * kt * (1 - 0.95f * 0.95f));
    }
    EACH(i) v[i] += dt * f[i], x[i] += dt * v[i];
  }
}

/* Greedy basin hopping: try each swap of a list, and keep it if it relaxes to a lower energy. */
double hop(v4 *positions, int *types, const int (*pairs)[2], int trials) {
  static v4 kept[ATOMS];
  double best = relax(positions, types, 0.02f, 1e9);
  for (int trial = 0; trial < trials; trial++) {
    int i = pairs[trial][0], j = pairs[trial][1], a = kind[i];
    if (a == kind[j]) continue;
    memcpy(kept, x, n * sizeof *x);
    kind[i] = kind[j], kind[j] = a;
    double energy = relax(x, kind, 0.03f, best);
    if (energy < best) best = energy;
    else kind[j] = kind[i], kind[i] = a, memcpy(x, kept, n * sizeof *x);
  }
  return best;
}
