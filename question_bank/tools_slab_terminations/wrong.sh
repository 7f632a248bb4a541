# Wrong: swaps the two terminations.
- [[ $formula == Sr4Ti ]] && name=SrO || name=TiO2
+ [[ $formula == Sr3Ti ]] && name=SrO || name=TiO2
