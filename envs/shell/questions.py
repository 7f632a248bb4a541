"""Level 2: look at the files, then submit what was found."""

from random import Random

from .task import Problem, lines, words


def count_lines(random: Random) -> Problem:
    """Count a file's lines."""
    name, count = f"{words(random, 1)[0]}.txt", random.randint(100, 999)
    files = {name: lines(random, count)}
    return Problem(f"How many lines has {name}?", f"wc -l < {name}", files, str(count))


def count_matches(random: Random) -> Problem:
    """Count the lines of a log that start with a word."""
    (name,) = words(random, 1)
    weights = [random.randint(1, 4) for _ in range(3)]
    levels = random.choices(["INFO", "WARN", "ERROR"], weights, k=random.randint(600, 1500))
    log = "".join(f"{level} {lines(random, 1)}" for level in levels)
    level = random.choice(levels)
    prompt = f"How many lines of {name}.log start with {level}?"
    command = f"grep -c ^{level} {name}.log"
    return Problem(prompt, command, {f"{name}.log": log}, str(levels.count(level)))


def find_word(random: Random) -> Problem:
    """Find the file that holds a code."""
    names = [f"{word}_{random.randint(100, 999)}.txt" for word in words(random, 30)]
    files = {name: lines(random, 5) for name in names}
    code, name = f"K{random.randint(10_000, 99_999)}", random.choice(names)
    files[name] += f"{code}\n{lines(random, 2)}"
    return Problem(f"Which file here contains {code}?", f"grep -l {code} *", files, name)


def sum_column(random: Random) -> Problem:
    """Sum a named column of a CSV file."""
    name, *columns = words(random, 4)
    rows = [[random.randint(1, 500) for _ in columns] for _ in range(random.randint(30, 80))]
    table = ",".join(columns) + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    place = random.randrange(len(columns))
    prompt = f"What is the sum of the column {columns[place]} in {name}.csv?"
    command = (
        f'awk -F, \'NR == 1 {{for (i = 1; i <= NF; i++) if ($i == "{columns[place]}") c = i; next}}'
        f" {{sum += $c}} END {{print sum}}' {name}.csv"
    )
    return Problem(prompt, command, {f"{name}.csv": table}, str(sum(row[place] for row in rows)))


def largest_file(random: Random) -> Problem:
    """Find the largest file."""
    names = [f"{word}_{random.randint(100, 999)}.dat" for word in words(random, 25)]
    sizes = dict(zip(names, random.sample(range(100, 5000), len(names)), strict=True))
    files = {name: "x" * size for name, size in sizes.items()}
    largest = max(sizes, key=sizes.__getitem__)
    return Problem(
        "What is the name of the largest file here?", "ls -S | head -n 1", files, largest
    )


def read_setting(random: Random) -> Problem:
    """Read a setting that a comment also mentions."""
    name, *keys = words(random, 21)
    values = dict(zip(keys, random.sample(range(1000, 99_999), len(keys)), strict=True))
    key = random.choice(keys)
    text = f"# {key} = {random.randint(100, 999)}\n"
    text += "".join(f"{one} = {value}\n" for one, value in values.items())
    prompt = f"To what does {name}.conf set {key}?"
    command = f"sed -n 's/^{key} = //p' {name}.conf"
    return Problem(prompt, command, {f"{name}.conf": text}, str(values[key]))


KINDS = (count_lines, count_matches, find_word, sum_column, largest_file, read_setting)
