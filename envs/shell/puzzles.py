"""Level 3: a pipeline or a loop, on inputs with a catch."""

from collections import Counter
from random import Random

from .task import Problem, lines, words


def busiest_client(random: Random) -> Problem:
    """The client with the most requests is another."""
    clients = [f"{word}-{random.randint(10, 99)}" for word in words(random, 20)]
    failures = dict(zip(clients, random.sample(range(1, 40), len(clients)), strict=True))
    worst = max(failures, key=failures.__getitem__)
    decoy = random.choice([one for one in clients if one != worst])
    requests = [(one, random.choice([500, 502, 503])) for one in Counter(failures).elements()]
    requests += [(one, random.choice([200, 404])) for one in [*clients * 5, *[decoy] * 60]]
    random.shuffle(requests)
    log = "".join(f"{one} {status} {random.randint(400, 600)}\n" for one, status in requests)
    prompt = (
        "Each line of access.log has a client, a status and a size. Which client got the most "
        "statuses from 500 to 599?"
    )
    command = "awk '$2 >= 500 {print $1}' access.log | sort | uniq -c | sort -rn"
    command += " | awk 'NR == 1 {print $2}'"
    return Problem(prompt, command, {"access.log": log}, worst)


def order_total(random: Random) -> Problem:
    """Join two CSV files, and sum one buyer's orders."""
    items = words(random, 15)
    prices = {item: random.randint(2, 99) for item in items}
    buyers = words(random, 4)
    orders = [(buyer, random.choice(items), random.randint(1, 9)) for buyer in buyers * 12]
    random.shuffle(orders)
    files = {
        "prices.csv": "item,price\n" + "".join(f"{k},{v}\n" for k, v in prices.items()),
        "orders.csv": "buyer,item,count\n" + "".join(f"{b},{i},{n}\n" for b, i, n in orders),
    }
    total = sum(prices[item] * count for buyer, item, count in orders if buyer == buyers[0])
    prompt = f"By prices.csv and orders.csv, how much does the buyer {buyers[0]} owe in all?"
    command = (
        f'awk -F, \'NR == FNR {{price[$1] = $2; next}} $1 == "{buyers[0]}" '
        "{sum += price[$2] * $3} END {print sum}' prices.csv orders.csv"
    )
    return Problem(prompt, command, files, str(total))


def follow_chain(random: Random) -> Problem:
    """Several chains end, and only one starts at start.txt."""
    names = [f"{word}.txt" for word in words(random, 80)]
    codes = random.sample(range(100_000, 999_999), 5)
    files: dict[str, str] = {}
    for number, code in enumerate(codes):
        chain = names[number * 16 : number * 16 + random.randint(13, 16)]
        chain[0] = "start.txt" if number == 0 else chain[0]
        texts = [*(f"next {name}\n" for name in chain[1:]), f"code {code}\n"]
        files |= dict(zip(chain, texts, strict=True))
    prompt = "From start.txt, each file names the next, until one gives a code. What is that code?"
    command = (
        'at=start.txt; while read -r word at < "$at" && [ $word = next ]; do :; done; echo $at'
    )
    return Problem(prompt, command, dict(sorted(files.items())), str(codes[0]), in_sight=True)


def drop_duplicates(random: Random) -> Problem:
    """Keep only the first of each set of equal files."""
    texts = [lines(random, 3) for _ in range(5)]
    files = {f"{word}.txt": random.choice(texts) for word in words(random, 12)}
    firsts = {files[name]: name for name in sorted(files, reverse=True)}
    prompt = (
        "Some files here have the same contents. Of each such set, keep the one whose name is "
        "first in the alphabet, and delete the others. Leave no other file."
    )
    command = "md5sum * | LC_ALL=C sort | awk 'seen[$1]++ {print $2}' | xargs rm"
    return Problem(prompt, command, files, tree={name: text for text, name in firsts.items()})


def sort_into_folders(random: Random) -> Problem:
    """Some names have a space, or two dots."""
    endings = random.sample(["csv", "json", "log", "md", "txt", "xyz"], 3)
    names = [
        f"{word}{random.choice(['', ' copy', '.old'])}.{random.choice(endings)}"
        for word in words(random, 9)
    ]
    files = {name: lines(random, 2) for name in names}
    tree = {f"{name.rpartition('.')[2]}/{name}": text for name, text in files.items()}
    prompt = (
        f"The files here are: {', '.join(names)}. Move each into a new folder that is named for "
        "its last extension, without the dot. Leave no other file."
    )
    command = 'for file in *; do mkdir -p "${file##*.}"; mv "$file" "${file##*.}"; done'
    return Problem(prompt, command, files, tree=tree)


def change_setting(random: Random) -> Problem:
    """A longer key, a comment and files of another kind must stay as they are."""
    key, other, *names = words(random, 8)
    value = random.randint(1000, 9999)
    files, tree = {}, {}
    for place, name in enumerate(names):
        path = f"{names[place % 2]}/{name}.{'conf' if place % 3 else 'txt'}"
        old = random.randint(10, 999)
        around = f"# {key}={old}\n{other}_{key}={old}\n{key}=%d\n{key}_{other}={old}\n"
        files[path], tree[path] = around % old, around % (value if place % 3 else old)
    prompt = (
        f"In every .conf file under this folder, set {key} to {value}. Change nothing else, "
        "and leave no other file."
    )
    command = f"find . -name '*.conf' -exec sed -i 's/^{key}=.*/{key}={value}/' {{}} +"
    return Problem(prompt, command, files, tree=tree)


KINDS = (
    busiest_client,
    order_total,
    follow_chain,
    drop_duplicates,
    sort_into_folders,
    change_setting,
)
