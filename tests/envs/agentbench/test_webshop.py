import codecs
import dataclasses
import json
import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import harness
from harness.envs.agentbench.webshop import index
from harness.envs.agentbench.webshop.inside import catalogue, reward
from harness.envs.agentbench.webshop.inside.shop import MOUNT, Shop, judge
from harness.envs.agentbench.webshop.protocol import parse
from harness.tasks import catalog
from support.games import call, playing, task_of, texts
from support.helpers import cli

NAMES = ("items_shuffle.json", "items_ins_v2.json", "items_human_ins.json")
MAT = catalogue.Product(
    "A1",
    "Cotton Door Mat",
    "Keeps mud out",
    ["Non Slip back"],
    [20.0],
    {},
    "mats",
    ["Home", "Floor", "Mats"],
    ["machine washable"],
)
GOAL = {
    "attributes": ["washable machine", "non slip", "waterproof"],
    "options": ["navy", "x-large"],
    "cap": 30,
}


def raw(asin, name, **fields):
    blank = dict.fromkeys(
        ["full_description", "small_description", "pricing", "query", "product_category"], ""
    )
    return blank | {"asin": asin, "name": name, "customization_options": None} | fields


def wish(text, attributes=("soft",)):
    return {"instruction": text, "instruction_attributes": attributes, "instruction_options": []}


@pytest.fixture
def supply(tmp_path, monkeypatch):
    """Writes the three files where WEBSHOP_DATA_DIR points."""
    monkeypatch.setenv("WEBSHOP_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "cache"))

    def write(products, attributes, wishes, names=NAMES):
        for name, content in zip(names, (products, attributes, wishes), strict=True):
            (tmp_path / name).write_text(json.dumps(content))

    return write


def shop_of(task, seed=0):
    """On the host, where the index has its own path."""
    one = task.instance(seed)
    return Shop(one.secret.state | {"index": one.mounts[MOUNT]}, seed)


def goal_of(task, seed=0):
    return task.instance(seed).secret.reference


@pytest.fixture(scope="module")
def demo_task():
    return task_of("webshop:demo")


def clickables(page):
    return json.loads(page.rpartition("\n")[2])["clickables"]


@pytest.mark.parametrize(
    ("options", "price", "factor", "expected"),
    [
        # Two attributes of three always: one by tokens, one as part of a bullet.
        (["navy stripes", "x-large"], 30, 1, (2 + 2 + 1) / 6),
        (["navy stripes", "small"], 30.01, 1, (2 + 1 + 0) / 6),
        (["navy blue"], 20, 1, (2 + 0 + 1) / 6),  # blue comes first among the colours
        ([], 20, 0.5, 0.5 * (2 + 0 + 1) / 6),
    ],
)
def test_rewards_worked_out_from_the_rule(options, price, factor, expected):
    assert reward.reward(MAT, options, price, GOAL, factor)[0] == pytest.approx(expected)


WORDS = "alpha beta gamma delta epsilon zeta eta theta iota kappa"


@pytest.mark.parametrize(
    ("wanted", "bought", "fields", "factor"),
    [
        (WORDS, "omega", {"query": "mats"}, 0),
        (f"{WORDS} mu", "alpha", {"query": "mats"}, 0.1),  # 1 of 11
        (WORDS, "alpha", {}, 0.5),
        (WORDS, "alpha beta", {}, 0.5),  # 0.2 is not above 0.2
        (WORDS, "alpha beta gamma", {}, 1),
        (WORDS, "alpha", {"query": "mats"}, 1),
        (WORDS, "alpha", {"categories": ["Home", "Mats"]}, 1),
        (WORDS, "alpha", {"categories": ["Home"]}, 0.5),
        ("12 x 3", "omega", {}, 0.5),  # no nouns
    ],
)
def test_the_type_factor(wanted, bought, fields, factor):
    other = dataclasses.replace(MAT, **{"name": bought, "query": "", "categories": []} | fields)
    assert reward.type_factor(other, dataclasses.replace(MAT, name=wanted)) == factor


@pytest.mark.parametrize(
    ("pricing", "prices"),
    [("", [100]), (None, [100]), ("$1,299.50", [1299.5]), ("$5 - $7.25 $9", [5, 7.25])],
)
def test_prices(pricing, prices):
    assert index.fields_of(raw("A", "a", pricing=pricing))["prices"] == prices


def test_a_price_and_a_cap_follow_the_seed(supply):
    supply(
        [raw("A", "a", pricing="$21 - $29"), raw("B", "b", pricing="$985")],
        {},
        {"A": [wish("a.")], "B": [wish("b")]},
    )
    shop = shop_of(task_of("webshop:test")).catalogue
    built = index.Index(shop.path.parent)
    prices = [shop.product("A").price(seed) for seed in (1, 1, 2)]
    assert prices[0] == prices[1] != prices[2] and all(21 <= price <= 29 for price in prices)
    goals = {built.goal(number, seed)["text"] for number in (0, 1) for seed in range(60)}
    assert goals == {"b", *(f"a, and price lower than {cap}.00 dollars" for cap in (40, 50, 60))}


def test_goals_come_in_upstreams_order_without_the_records_that_it_drops(supply):
    kept = [f"A{n}" for n in range(9)]
    asins = ["nan", *kept, "A0", "ELEVEN_LONG"]
    supply(
        [raw(asin, "x") for asin in asins],
        {},
        {asin: [wish(asin), wish("none", [])] for asin in asins[::-1]},
    )
    random.Random(233).shuffle(kept)
    tasks = catalog.select(["webshop:test"])
    assert [goal_of(task)["asin"] for task in tasks[:9]] == kept
    assert "not the official goals" in tasks[0].instance(0).labels["stand_in"]
    assert "gives only 9 goals" in tasks[9].instance(0).skip


def test_search_is_bm25_over_title_description_first_bullet_and_options(supply):
    products = [
        raw("LONG", "kettle with a very long title about many other things entirely"),
        raw("SHORT", "kettle"),
        raw("RARE", "", full_description="enamelled"),
        raw("BULLETS", "pan", small_description=["riveted", "unsearched"]),
        raw(
            "OPTION", "cup", customization_options={"Hue": [{"value": " Teal/Red "}], "None": None}
        ),
        *(raw(f"F{n}", "filler") for n in range(70)),
    ]
    supply(products, {}, {"RARE": [wish("a pot")]})
    shop = shop_of(task_of("webshop:test")).catalogue
    assert shop.search("Kettles") == ["SHORT", "LONG"]
    assert shop.search("the enamelled kettle") == ["RARE", "SHORT", "LONG"]
    assert shop.search("riveted") == ["BULLETS"] and shop.search("unsearched") == []
    assert shop.search("teal") == ["OPTION"] and shop.product("OPTION").options == {
        "hue": ["teal | red"]
    }
    assert shop.search("filler") == [f"F{n}" for n in range(50)]


@given(
    st.lists(
        st.sampled_from(
            [*"\"'*^():-+{}\0_ ", "NEAR", "NOT", "OR", "text", "lamp", "½", "鱼", "\u0301"]
        )
    )
)
def test_a_search_is_only_ever_words(demo_task, parts):
    hits = shop_of(demo_task).catalogue.search(" ".join(parts) + " ".join(parts).replace(" ", ""))
    assert len(hits) <= 50 and (hits or "lamp" not in parts[:-1])


def test_the_pages(demo_task):
    shop = shop_of(demo_task)
    start = shop.opening()
    assert (
        start.startswith("WebShop [SEP] Instruction: [SEP] i need")
        and shop.click("search") == start
    )
    first = shop.search("desk lamp")
    assert "Page 1 (Total results: 40) [SEP] Next >" in first and len(clickables(first)) == 12
    assert shop.click("< prev") == shop.click("buy now") == first
    second = shop.click("Next >")
    assert clickables(second)[:3] == ["back to search", "< prev", "next >"]
    item = shop.click(asin := clickables(second)[3])
    assert item.split("\n")[0].endswith(
        "Rating: N.A. [SEP] Description [SEP] Features [SEP] Reviews [SEP] Buy Now"
    )
    assert shop.click(clickables(item)[-1]) == item and shop.chosen
    assert "for every day" in shop.click("description") and "Buy Now" not in shop.click("buy now")
    assert shop.click("< prev") == item and shop.chosen
    assert shop.click("< prev") == second and shop.click(asin) == item and not shop.chosen
    assert shop.click("back to search") == start


def test_no_page_shows_the_goals_product_or_a_products_hidden_fields(supply):
    product = raw(
        "B0TARGET", "mat", query="hushquery", product_category="hushlevel", pricing="$11 - $19"
    )
    supply(
        [product],
        {"B0TARGET": {"attributes": ["hushmark"]}},
        {"B0TARGET": [wish("a mat", ["hushmark"])]},
    )
    shop = shop_of(task_of("webshop:test"))
    assert (
        "b0target" not in shop.opening().lower()
        and shop.catalogue.search("hushmark hushquery") == []
    )
    pages = [shop.opening(), shop.search("mat"), shop.click("b0target")]
    pages += [
        shop.click(label)
        for tab in ("description", "features", "reviews")
        for label in (tab, "< prev")
    ]
    bought = shop.click("buy now")
    verdict = judge(shop, goal_of(task_of("webshop:test")))
    assert verdict.score == 1 and "hush" not in str([*pages, bought, verdict.reason])
    assert b"a mat" not in shop.catalogue.path.read_bytes()


def test_a_taggers_nouns_count_instead_of_every_word():
    wanted = dataclasses.replace(MAT, nouns=["door", "mat"])
    assert reward.type_factor(dataclasses.replace(MAT, name="Cotton Hat"), MAT) == 1
    assert reward.type_factor(dataclasses.replace(MAT, nouns=["hat"]), wanted) == 0


def test_the_shop_runs_in_its_sandbox_and_says_what_a_purchase_missed(demo_task, start):
    env = start(demo_task)
    goal = env.task.secret.reference
    assert not env.episode.toolbox.on_host and goal["asin"] not in str(env.task.secret.state)
    name = shop_of(demo_task).catalogue.product(goal["asin"]).name
    assert goal["asin"] in env.step(call("search", keywords=name))[0]
    env.step(call("click", label=goal["asin"]))
    with env.fork(1)[0] as branch:
        assert branch.finish()[4]["score"]["criteria"][0]["reason"] == "nothing was bought"
    _, paid, ended, _, info = env.step(call("click", label="buy now"))
    assert ended and paid == pytest.approx((2 + 0 + 1) / 5)
    assert "2 of the 2 attributes and 0 of the 2 options" in info["score"]["criteria"][0]["reason"]


def test_without_the_data_the_official_splits_say_what_to_get(supply, tmp_path):
    result = cli(
        "eval", "webshop:test", "--agent", "null", "--limit", 1, "--out", tmp_path / "run", "--json"
    )
    (episode,) = result.json["episodes"]
    assert episode["status"] == "skipped" and all(
        word in episode["reason"] for word in (*NAMES, str(tmp_path))
    )
    ids = [
        [task.id[-3:] for task in catalog.select([f"webshop:{split}"])] for split in ("test", "dev")
    ]
    assert ids[0] + ids[1] == [f"{n:03d}" for n in range(280)] and len(ids[0]) == 200


def test_the_cut_of_1000_and_a_byte_order_mark_are_read(supply, tmp_path):
    names = ("items_shuffle_1000.json", "items_ins_v2_1000.json", NAMES[2])
    supply([raw("A", "a")], {}, {"A": [wish("this")]}, names)
    (tmp_path / names[0]).write_bytes(
        codecs.BOM_UTF8 + b"\r\n" + (tmp_path / names[0]).read_bytes()
    )
    assert "this, and price" in shop_of(task_of("webshop:test")).opening()


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (0, '[{"asin": "A"}]', "lacks"),
        (0, "[{", "cut short"),
        (0, "<html>", "JSON list"),
        (1, '{"A": 1}', "int"),
        (2, "[]", "JSON object"),
    ],
)
def test_a_bad_file_is_named_and_leaves_no_index(supply, tmp_path, name, text, cause):
    supply([raw("A", "a")], {}, {"A": [wish("a")]})
    (tmp_path / NAMES[name]).write_text(text)
    with pytest.raises(harness.UsageError, match=f"{NAMES[name]}: .*{cause}"):
        task_of("webshop:test").instance(0)
    assert not list(tmp_path.glob("cache/agentbench/*"))


def test_a_bad_file_stops_the_run(supply, tmp_path, docker_api):
    supply([{"asin": "A"}], {}, {})
    flags = ["--agent", "null", "--limit", 2, "--out", tmp_path / "run", "--json"]
    result = cli("eval", "webshop:test", *flags)
    assert result.code == 2 and f"{NAMES[0]}: a record lacks" in result.err


def test_an_index_of_100000_products_is_built_once_and_stays_on_disk(supply, tmp_path, monkeypatch):
    kinds = ("desk lamp", "lab coat", "rain jacket", "storage box", "water bottle")
    products = [raw(f"A{n}", f"{kinds[n % 5]} M{n % 9973}") for n in range(100_000)]
    supply(products, {"A1": {"attributes": ["soft"]}}, {"A1": [wish("one"), wish("two")]})
    tasks = catalog.select(["webshop:test"])
    assert not (tmp_path / "cache").exists()  # listing reads no product
    shop_of(tasks[0])
    monkeypatch.delattr(index, "write")
    tracemalloc.start()
    try:
        shop = shop_of(tasks[1])
        for product in (products[0], products[54_321], products[-1]):
            assert product["name"] in shop.search(product["name"])
            assert product["asin"] in shop.hits
        assert tracemalloc.get_traced_memory()[1] < 5 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Thought:\nx\n\nAction:\nsearch[red mat] click[b]", call("search", keywords="red mat")),
        ("action: click[Buy Now]", call("click", label="Buy Now")),
        ("Action: buy[it]", None),
        ("click[it]", None),
        ("Action: click[]", None),
    ],
)
def test_replies(reply, expected):
    assert parse(reply) == expected


def test_the_protocol_has_ten_rounds_and_ends_on_a_reply_without_an_action(demo_task):
    with playing(demo_task, "agentbench") as (env, _, info):
        assert '"has_search_bar": true' in texts(info)[-1]
        steps = [env.step("Action: search[lab coat, rain jacket]") for _ in range(10)]
        assert [step[3] for step in steps] == [False] * 9 + [True]
        assert "[NOTICE]" in texts(steps[-1][4])[0]
        env.reset()
        assert env.step("I give up.")[1:3] == (0, True)
