from .detection.detector import Detector as Detector
from .errors import HaustraError as HaustraError
from .workflows.ablate import ablate as ablate
from .workflows.check import check as check
from .workflows.detect import detect as detect
from .workflows.evaluate import evaluate as evaluate
from .workflows.train import train as train
from .workflows.training_data import TrainingData as TrainingData
