# Wrong: includes unconverged calculations.
- WHERE family = 'sulfide' AND functional = 'HSE06' AND converged
+ WHERE family = 'sulfide' AND functional = 'HSE06'
