from .errors import InputError as InputError
from .workflow.compare import compare as compare
from .workflow.crop_tools import draw_sample as draw_sample
from .workflow.crop_tools import estimate_areas as estimate_areas
from .workflow.demo import demo as demo
from .workflow.prepare import prepare as prepare
from .workflow.project import Project as Project
from .workflow.project import load_project as load_project
from .workflow.runner import check as check
from .workflow.runner import compute as compute
from .workflow.runner import run as run
from .workflow.steps import Results as Results
from .workflow.template import init as init

__version__: str
