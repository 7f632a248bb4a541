// The forces and the stress, term by term, with pw.x's signs.

typedef struct { double forces[MAX_ATOMS][3], stress[3][3]; } Label;

static inline void add_outer(Label *label, double weight, const float *v) {
    UNROLLED FOR(x, 3) UNROLLED FOR(y, 3) label->stress[x][y] += weight * v[x] * v[y];
}

// The part of Ewald's sum that is in real space.
static void add_ions(Label *label) {
    FOR(a, job.atoms) FOR(b, job.atoms) {
        float apart[3], fraction[3];
        FOR(x, 3) apart[x] = job.positions[a][x] - job.positions[b][x];
        FOR(x, 3) fraction[x] = remainderf(dot(apart, job.reciprocal[x], 3) / 2 / PI, 1);
        FOR(image, 125) {
            int shift[] = {image % 5 - 2, image / 5 % 5 - 2, image / 25 - 2};
            float v[3] = {0};
            FOR(x, 3) FOR(y, 3) v[y] += (fraction[x] + shift[x]) * job.cell[x][y];
            float r = sqrtf(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]);
            if (r < 0.01f || r > 4.2f) continue;
            float push = (erfcf(r) / r + 2 / sqrtf(PI) * expf(-r * r)) / (r * r);
            push *= 2 * job.elements[a]->charge * job.elements[b]->charge;
            FOR(x, 3) label->forces[a][x] += push * v[x];
            add_outer(label, push / 2 / job.volume, v);
        }
    }
}

// Local, Hartree and exchange-correlation terms, the rest of Ewald's sum, and a correction for a
// density that is not yet the one `given`, whose LDA potential was `given_xc`.
static void add_fields(Label *label, float *density, float *core, float *given, float *given_xc) {
    float energy, *xc = lda(density, core, &energy), volume = job.volume;
    double pressure = -energy - PI * electrons * electrons / volume / volume;
    FOR(i, fields) {
        float ions = 0, hartree = 4 * PI * density[i] * density[i] * inverse_g2[i];
        float unsettled = xc[i] - given_xc[i] + 8 * PI * inverse_g2[i] * (density[i] - given[i]);
        FOR(a, job.atoms) ions += job.elements[a]->charge * phases[a][i] / volume;
        float ewald = coulomb[i] / 2 * ions * ions, steepness = 0.5f + 2 * inverse_g2[i];
        float strain = -2 * hartree * inverse_g2[i] - ewald * steepness;
        pressure += xc[i] * density[i] + hartree + ewald;
        FOR(a, job.atoms) {
            float charge = job.elements[a]->charge, phase = phases[a][i] / volume;
            float felt = ionic(a, i) * density[i] + radial(a, CORE, i) * xc[i];
            float slope = radial(a, LOCAL + SLOPE, i) + charge * coulomb[i] * steepness;
            pressure += felt * phase;
            strain += phase * (slope * density[i] + radial(a, CORE + SLOPE, i) * xc[i]);
            strain += phase * radial(a, VALENCE + SLOPE, i) * unsettled * 0.7f;
            felt += atomic(a, i) * unsettled + charge * coulomb[i] * ions;
            FOR(x, 3) label->forces[a][x] -= felt * phases[a][i ^ 1] * g[i][x];
        }
        add_outer(label, strain, g[i]);
    }
    FOR(x, 3) label->stress[x][x] += pressure;
}

// Kinetic and nonlocal terms, of `states` and `betas` (the projectors) on all the plane waves.
static void add_states(Label *label, const Group *group, Block states, Block betas) {
    Block parts = overlaps(betas, states, false), weights = block(states.columns, projectors);
    Real forces[MAX_ATOMS][3] = {0}, stress[3][3] = {0};
    FOR(j, projectors) FOR(n, states.columns) {
        AT(weights, n, j) = scaled(conjugate(AT(parts, j, n)), strengths[j] * group->shares[n]);
        FOR(x, 3) stress[x][x] += norm(AT(parts, j, n)) * strengths[j] * group->shares[n] / 2;
    }
    Block pulls = product(states, weights);
    FOR(i, states.rows) {
        Real q[3], square = wave_vector(group, i, q), along = {0}, across[3] = {0};
        Complex *pull = &AT(pulls, i, 0);
        FOR(n, states.columns) along += norm(AT(states, i, n)) * group->shares[n];
        FOR(a, job.atoms) {
            Complex back = conjugate(phase_of(a, i)), s = plus_product((Complex){0}, *pull++, back);
            Real force = s.im * look_up(a, PROJECTOR, square);
            along += s.re * look_up(a, PROJECTOR + SLOPE, square);
            if (job.elements[a]->channels > 1) {
                Real value = look_up(a, PROJECTOR + 2, square);
                Real slope = look_up(a, PROJECTOR + 2 + SLOPE, square);
                UNROLLED FOR(x, 3) {
                    Complex p = plus_product((Complex){0}, *pull++, back);
                    force += p.im * q[x] * value, along += p.re * q[x] * slope;
                    across[x] += p.re * value;
                }
            }
            UNROLLED FOR(x, 3) forces[a][x] += force * q[x];
        }
        UNROLLED FOR(x, 3) UNROLLED FOR(y, 3) stress[x][y] += (along * q[x] + across[x]) * q[y];
    }
    FOR(a, job.atoms) FOR(x, 3) label->forces[a][x] += 2 * total(forces[a][x]);
    FOR(x, 3) FOR(y, 3) label->stress[x][y] += total(stress[x][y] + stress[y][x]) / job.volume;
}
