"""Run the query of each of AgentBench's `db` reads, and list those that do not give the label."""

import ast
import json
import re
from collections import Counter

import harness
from harness.envs.agentbench.db.inside.reads import strict, tolerant
from harness.envs.agentbench.db.tasks import DATASET
from harness.tasks import catalog, data


def mended(query, table):
    """With the spaces that the records lost, and the table's own names in MariaDB's quotes."""
    query = re.sub(r"(?<=[^\s(_])(FROM|WHERE|ORDER BY|GROUP BY|LIMIT|AND )", r" \1", query)
    source = r"FROM .*?(?= WHERE| ORDER BY| GROUP BY|;|$)"
    query = re.sub(source, lambda _: f"FROM `{table['name']}`", query, count=1)
    for name in sorted(filter(None, table["columns"]), key=len, reverse=True):
        query = query.replace(f'"{name}"', f"`{name}`").replace(f"[{name}]", f"`{name}`")
        if not name.isidentifier() and f"`{name}`" not in query:
            bare = rf"(?<![`'\w]){re.escape(name)}(?![`'\w])"
            query = re.sub(bare, lambda found: f"`{found[0]}`", query)
    return query


def agrees(output, label):
    if output.startswith("Error"):
        return False
    rows = ast.literal_eval(re.sub(r"Decimal\(('.*?')\)", r"\1", output))
    answer = json.dumps([str(row[0]) for row in rows]) if rows else ""
    return strict(answer, label) or tolerant(answer, label)


def main():
    counts = Counter()
    for split, name in (("dev", "dev.jsonl"), ("test", "standard.jsonl")):
        records = map(json.loads, (data.folder(DATASET) / name).read_bytes().splitlines())
        with harness.make(tasks := catalog.select([f"db:{split}"]), "docker") as env:
            for task, record in zip(tasks, records, strict=True):
                if task.labels["category"] != "SELECT":
                    continue
                env.reset(options={"task": task.id})
                query = record["sql"]["query"]
                for how, text in (("as is", query), ("mended", mended(query, task.secret.state))):
                    output = env.step({"tool": "sql", "args": {"query": text}})[0]
                    if agrees(output, record["label"]):
                        counts[how] += 1
                        break
                else:
                    counts["neither"] += 1
                    print(task.id, record["label"], output[:100], task.labels.get("broken", ""))
    print(dict(counts))


if __name__ == "__main__":
    main()
