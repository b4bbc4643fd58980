from sightgate.data.dataset import find_dataset
from sightgate.progress import SILENT
from sightgate.training.intake import take_in


def training_frames(root):
    dataset = find_dataset(root, None, None, SILENT)
    return take_in(dataset, good=None, boxes=None, bit_depth=None, progress=SILENT).frames
