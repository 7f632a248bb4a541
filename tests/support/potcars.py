"""A POTCAR that is made up, as real ones are licensed."""

import random

PRIVATE = "RCORE  =    1.987    made-up cutoff radius"


def made_up_potcar(seed=0):
    """Its text, and the digits of each number in its tables."""
    rng = random.Random(seed)
    digits = [str(rng.randrange(10 ** (n - 1), 10**n)) for n in [8] * 52 + [12] * 51]
    cells = [f"{rng.choice(' -')}0.{one}E{rng.randrange(-9, 9):+03}" for one in digits]
    rows = [
        " " + " ".join(table[i : i + 5])
        for table in (cells[:52], cells[52:])
        for i in range(0, len(table), 5)
    ]
    header = [" PAW_PBE Si 01Jan2000", " 4.0", " parameters from PSCTR are:", f"   {PRIVATE}"]
    header += ["   TITEL  = PAW_PBE Si 01Jan2000", "   POMASS = 28.085; ZVAL = 4.000"]
    header += ["   ENMAX  =  250.000; ENMIN  =  180.000 eV", " local part"]
    return "\n".join([*header, *rows[:11], " grid", *rows[11:], " End of Dataset\n"]), digits
