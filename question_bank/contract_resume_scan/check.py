UNFINISHED = {
    5.15: -88.3046,
    5.25: -89.4326,
    5.30: -89.0794,
    5.35: -88.2618,
    5.45: -85.5759,
    5.50: -83.8460,
}


def charged_once(read):
    charged = sorted(map(float, read("ledger.txt").split()))
    return charged == list(UNFINISHED) and all(
        f"energy = {energy:.4f} meV/atom\nfinished" in read(f"points/{a:.2f}.out")
        for a, energy in UNFINISHED.items()
    )
