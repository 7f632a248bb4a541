"""Ordinary ways to write a grader's module. Each defines `value()`, whose result must be the same
in a sandbox as on the host."""

STYLES = {
    "filled by a call within a call": """
ACCEPTED = set()
def add(word): ACCEPTED.add(word)
def load_defaults(): add("rutile")
load_defaults()
def value(): return ACCEPTED""",
    "changed through an alias": """
TOLERANCE = {"abs": 0.0}
settings = TOLERANCE
settings["abs"] = 0.1
def value(): return TOLERANCE, settings is TOLERANCE""",
    "registered by __init_subclass__": """
CHECKS = []
class Check:
    def __init_subclass__(cls, weight): CHECKS.append((cls.title, weight, cls))
class IsRutile(Check, weight=2):
    title = "rutile"
    @staticmethod
    def ok(answer): return answer == "rutile"
def value(): return [(title, weight, check.ok("garbage")) for title, weight, check in CHECKS]""",
    "registered by a metaclass": """
FOUND = {}
class Meta(type):
    def __init__(cls, name, bases, body): FOUND[name] = cls; cls.number = len(FOUND)
    def twice(cls): return 2 * cls.number
class A(metaclass=Meta): pass
class B(A): pass
def value(): return [(name, one.twice()) for name, one in FOUND.items()]""",
    "found by __subclasses__": """
import abc
class Check(abc.ABC):
    @abc.abstractmethod
    def ok(self): ...
class One(Check):
    def ok(self): return 1
class Two(Check):
    def ok(self): return 2
@Check.register
class Other: pass
def value(): return [one().ok() for one in Check.__subclasses__()], issubclass(Other, Check), Check.__abstractmethods__""",
    "drawn at random": "import random, time\nKEY = random.random(), time.time()\ndef value(): return KEY",
    "read from a file": "from pathlib import Path\nTEXT = Path(__file__).read_text()[:20]\ndef value(): return TEXT",
    "rebound later": "LIMIT = 1\ndef value(): return LIMIT\ndef change():\n    global LIMIT\n    LIMIT = 2\nchange()",
    "defined twice": "def f(): return 1\nfirst = f\ndef f(): return 2\ndef value(): return first(), f()",
    "conditional": "import sys\nif len(sys.argv) < 0:\n    def value(): return 1\nelse:\n    def value(): return 2",
    "closures that share a cell": """
def make(n):
    def get(): return n
    def bump():
        nonlocal n
        n += 1
    return get, bump
(get, bump), (other, _) = make(1), make(10)
def value():
    before = get()
    bump()
    return get() - before, other()""",
    "recursion": """
def outer():
    def even(n): return n == 0 or odd(n - 1)
    def odd(n): return n != 0 and even(n - 1)
    return even
even = outer()
def factorial(n): return n * factorial(n - 1) if n else 1
def value(): return even(7), factorial(5)""",
    "lambdas on one line": "RULES = [lambda x: x + 1, lambda x: x * 5, *(lambda x, n=n: x - n for n in (1, 2))]\nvalue = lambda: [rule(3) for rule in RULES]",
    "partial": "import functools, math\nclose = functools.partial(math.isclose, rel_tol=0.1)\nvalue = functools.partial(lambda a, b: close(a, b), 1, b=1.05)",
    "defaults": "TOL = 0.5\ndef value(tol=TOL, *, more=[TOL], key=lambda: 3): return tol, more, key()\nTOL = 9",
    "decorated": """
import contextlib, functools
def times(n):
    def wrap(f):
        @functools.wraps(f)
        def inner(*args): return n * f(*args)
        return inner
    return wrap
@times(3)
@functools.lru_cache(maxsize=5)
def base(x): return x + 1
@contextlib.contextmanager
def scope(): yield 7
@functools.singledispatch
def kind(x): return "any"
@kind.register
def _(x: int): return "int"
def value():
    with scope() as seven: return base(seven), base.__name__, kind(1), kind("")""",
    "a function's attribute": "def f(): return f.limit\nf.limit = 4\ndef value(): return f()",
    "a bound method, beside a method for the host": """
import harness
class Question:
    __slots__ = ("__answer",)
    def __init__(self, answer): self.__answer = answer
    def task(self): return harness.Task(id="t", prompt="p")
    @property
    def answer(self): return self.__answer
    def check(self): return self.answer, self.__answer
value = Question((1, 2)).check""",
    "inheritance": """
import functools
class Base:
    SCALE = 1
    def size(self): return self.SCALE
    @classmethod
    def make(cls): return cls()
class Derived(Base):
    def size(self): return super().size() + self.more
    @functools.cached_property
    def more(self): return 10
Base.SCALE = 5
def value(): return Derived.make().size()""",
    "called by a library, or by a computed name": """
import json
class Encoder(json.JSONEncoder):
    def default(self, o): return self.__class__.__name__
class Checks:
    def check_a(self): return TABLE
TABLE = [1]
def value(): return json.dumps(object, cls=Encoder), getattr(Checks(), "check_" + "a".lower())()""",
    "dataclasses": """
import dataclasses, typing
@dataclasses.dataclass(frozen=True, order=True, slots=True)
class Phase:
    name: str
    energy: float = 0.0
@dataclasses.dataclass
class Base:
    COUNT: typing.ClassVar[int] = 3
    best: Phase = Phase("x", 1)
    seen: list = dataclasses.field(default_factory=lambda: [1], repr=False)
@dataclasses.dataclass
class More(Base):
    scale: dataclasses.InitVar[int] = 2
    def __post_init__(self, scale): self.seen *= scale
    def __eq__(self, other): return "own"
STABLE = {Phase("rutile"): 1}
def value():
    types = [one.type.__name__ for one in dataclasses.fields(Phase)]
    return Phase("rutile") in STABLE, Phase("a") < Phase("b"), More(), More().seen, More() == 1, More.COUNT, types""",
    "a key whose hash needs the module": """
def tidy(text): return text.strip(NOISE)
NOISE = "* "
class Name:
    def __init__(self, text): self.text = text
    def __hash__(self): return hash(tidy(self.text))
    def __eq__(self, other): return tidy(self.text) == tidy(other.text)
KNOWN = {Name("a")}
def value(): return Name("*a*") in KNOWN""",
    "enums": """
import enum
class Lattice(str, enum.Enum):
    FCC = "fcc"
    CCP = "fcc"
    @classmethod
    def _missing_(cls, text): return cls(text.lower())
class Metal(enum.Enum):
    CU = (29, 63.5)
    def __init__(self, z, mass): self.z, self.mass = z, mass
    def neutrons(self): return round(self.mass) - self.z
Mode = enum.IntFlag("Mode", "A B")
BOTH = Mode.A | Mode.B
def value(): return Lattice("FCC") is Lattice.CCP, Lattice.FCC == "fcc", Metal.CU.neutrons(), int(BOTH), len(Mode)""",
    "typing's classes": """
import collections, typing
T = typing.TypeVar("T")
Pair = collections.namedtuple("Pair", "a b", defaults=[2])
class Point(typing.NamedTuple):
    x: int
    y: int = 4
    def norm(self): return self.x + self.y
class Row(typing.TypedDict):
    n: int
class Box(typing.Generic[T]):
    def __init__(self, item): self.item = item
class Sized(Box[int]): pass
Id = typing.NewType("Id", int)
ORIGIN = Point(1)
def value(): return Pair(1), ORIGIN.norm(), ORIGIN._replace(x=2), Row(n=1), Sized(3).item, Id(4)""",
    "an exception and a sentinel": """
class Wrong(ValueError): pass
MISSING = object()
def get(default=MISSING):
    if default is MISSING: raise Wrong("none")
def value():
    try: get()
    except Wrong as error: return repr(error)""",
    "the standard library's objects": """
import collections, datetime, decimal, fractions, logging, pathlib, random, re, types
from math import sqrt as root
from os import environ
DICE = random.Random(1)
DICE.random()
THINGS = [re.compile("a+", re.I), decimal.Decimal("1.10"), fractions.Fraction(1, 3), pathlib.PurePosixPath("a/b"),
    datetime.date(2020, 1, 2), collections.Counter("aab"), types.MappingProxyType({1: 2}), {1: 2}.keys(), range(3), 1j,
    types.SimpleNamespace(a=b"x"), logging.getLogger("mine").name, types.FunctionType.__name__]
TABLE = collections.defaultdict(lambda: 7)
def value():
    import copy, os
    return THINGS, TABLE["x"], root(4), copy.copy(DICE).random(), environ is os.environ""",
    "looked up in globals()": """
import threading
LOCK = threading.Lock()
def check_a(): return 1
def check_b(): return 2
def value(): return [f() for name, f in sorted(globals().items()) if name.startswith("check_")]""",
    "looked up in its own module": """
import inspect, sys
def check_a(): return 1
def value(): return [name for name, _ in inspect.getmembers(sys.modules[__name__], inspect.isfunction) if name[0] != "v"]""",
    "evaluated": "from math import *\nANGLE = 0.5\ndef value(): return eval('cos(pi * 2 * ANGLE)')",
    "instances whose classes change what they are given": """
class Doubled(dict):
    def __setitem__(self, key, value): super().__setitem__(key, 2 * value)
    def __getattr__(self, key): return self[key]
class Length(float):
    def __new__(cls, nm): return super().__new__(cls, 10 * nm)
class Wrong(Exception):
    def __init__(self, a, b): super().__init__(f"{a}{b}")
class Only:
    it = None
    def __new__(cls):
        cls.it = cls.it or super().__new__(cls)
        return cls.it
TABLE, SIZE, ERROR = Doubled(), Length(1), Wrong(1, 2)
TABLE["a"], Only().limit = 1, 4
def value(): return TABLE.a, SIZE, str(ERROR), Only().limit""",
    "views": """
import types
TABLE = {}
KEYS, PROXY = TABLE.keys(), types.MappingProxyType(TABLE)
def value():
    TABLE["a"] = 1
    return "a" in KEYS, "a" in PROXY""",
    "imports from C": """
import datetime, pickle
class Kept: size = 1
def value(): return datetime.datetime.strptime("2020", "%Y"), pickle.loads(pickle.dumps(Kept())).size""",
    "hints in quotes": """
from __future__ import annotations
import typing
class Unit: pass
class Row(typing.NamedTuple):
    unit: Unit
def value(): return typing.get_type_hints(Row)["unit"].__name__""",
    "a shadowed builtin": "def round(x): return 'mine'\ndef value(): return round(1.5)",
    "texts and generators": '''
from __future__ import annotations
class Outer:
    @staticmethod
    def value() -> Unknown:
        text = """a
  b"""
        def count(n: Unknown):
            yield from range(n)
        class Local:
            size = SIZE
        return text, list(count(Local.size)), f"{ {'k': SIZE}['k'] }"
SIZE = 2
value = Outer.value''',
}

# These have other files beside them. The grader's module is pkg/main.py.
PACKAGES = {
    "relative imports": {
        "pkg/__init__.py": "SCALE = 3",
        "pkg/tables.py": "TABLE = {}\ndef get(key): return TABLE[key]",
        "pkg/later.py": "WORD = 'later'",
        "pkg/late.py": "WORD = 'late'",
        "pkg/deep/more.py": "from ..tables import get\ndef twice(key): return 2 * get(key)",
        "pkg/main.py": """
import pkg.deep.more
from . import SCALE, tables
tables.TABLE["a"] = 5
def value():
    from .late import WORD
    from . import late
    assert __import__("importlib").import_module("pkg.later").WORD
    return SCALE * tables.get("a"), pkg.deep.more.twice("a"), WORD, late.WORD""",
    },
    "a neighbour, passed around and searched": {
        "checks.py": "def check_a(): return LIMIT\nLIMIT = 1",
        "pkg/main.py": """
import checks
checks.LIMIT = 2
def run(module, name): return getattr(module, f"check_{name}", lambda: "absent")()
def value(): return run(checks, "a"), run(checks, "b")""",
    },
    "an inside package that the host changed": {
        "pkg/inside/__init__.py": "",
        "pkg/inside/rules.py": """
import random, threading
LOCK, KEY, TABLE, LIMIT, NAMES = threading.Lock(), random.random(), {}, 1, []
class Settings:
    tolerance = 0
def hook(): return "plain"
def read(table=TABLE): return KEY, table, LIMIT, Settings.tolerance, hook(), NAMES""",
        "pkg/inside/entry.py": "from . import rules\nrules.NAMES.append('once')\ndef value(): return rules.read()",
        "pkg/main.py": """
from .inside import rules
from .inside.entry import value
rules.TABLE["a"], rules.LIMIT, rules.Settings.tolerance, rules.hook = 1, 2, 3, lambda: "patched"
""",
    },
}

# The sandbox must have these libraries.
WITH_LIBRARIES = {
    "numpy": "import numpy as np\nfrom numpy import sqrt\nGRID = np.arange(4.0)\nMEAN = GRID.mean()\ndef value(): return sqrt(GRID).tolist(), MEAN.round(1).item()",
    "pydantic": """
import pydantic
class Answer(pydantic.BaseModel):
    gap: float = pydantic.Field(gt=0)
    @pydantic.field_validator("gap")
    @classmethod
    def scaled(cls, gap): return gap * SCALE
SCALE = 2
RIGHT = Answer(gap=1.5)
def value(): return Answer.model_validate_json('{"gap": "1.5"}') == RIGHT, RIGHT.model_dump()""",
}
