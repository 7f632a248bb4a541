# The one list of public names. Type checkers read it, and __init__.py makes `__all__` of it.

from .episodes.env import Env as Env
from .episodes.factory import make as make
from .episodes.factory import make_vec as make_vec
from .episodes.protocol import TextProtocol as TextProtocol
from .episodes.remote import connect as connect
from .errors import HarnessError as HarnessError
from .errors import ModelError as ModelError
from .errors import SandboxError as SandboxError
from .errors import Skipped as Skipped
from .errors import Undecided as Undecided
from .errors import UsageError as UsageError
from .models.model import Model as Model
from .models.settings import Host as Host
from .models.settings import Judge as Judge
from .reports.evaluation import Results as Results
from .reports.evaluation import evaluate as evaluate
from .runs.agent import Agent as Agent
from .runs.agent import Context as Context
from .runs.store import load_run as load_run
from .tasks.catalog import Environment as Environment
from .tasks.catalog import table as table
from .tasks.generators import generated as generated
from .tasks.grading import Submission as Submission
from .tasks.grading import Verdict as Verdict
from .tasks.hosted import Hosted as Hosted
from .tasks.task import Contract as Contract
from .tasks.task import Judged as Judged
from .tasks.task import Limits as Limits
from .tasks.task import Secret as Secret
from .tasks.task import Service as Service
from .tasks.task import Task as Task
from .tasks.tools import Toolkit as Toolkit
from .tasks.tools import ToolResult as ToolResult
from .tasks.tools import tool as tool
from .trajectory import Trajectory as Trajectory
from .verification.gate import Verification as Verification
from .verification.gate import verify as verify

__version__: str
