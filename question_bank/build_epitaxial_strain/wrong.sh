# Wrong: uses the Poisson response of a (001) film.
- response = -misfit * normal_stress(plane) / normal_stress(normal)
+ response = -misfit * 2 * C12 / C11
