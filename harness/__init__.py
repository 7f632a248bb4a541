"""Run agents on tasks, one sandbox per episode, behind the Gymnasium API.

__init__.pyi lists the public names. Each is imported when it is first used.
"""

import lazy_loader

from harness import messages
from harness.episodes import registration

__version__ = messages.VERSION
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

registration.register_with_gymnasium()
