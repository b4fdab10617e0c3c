"""The last step of a scripted Mask R-CNN, which takes sizes and bounds from tensors."""

import torch
from torch import Tensor
from torchvision.models.detection.roi_heads import paste_masks_in_image

from conformance import torchscript
from conformance.operators.declare import traced_case

# A trace takes in the code of a scripted function as it is.
PASTE = torchscript.script(paste_masks_in_image)


def pasted(masks: Tensor, boxes: Tensor, scores: Tensor) -> Tensor:
    kept = scores > 0.5
    return PASTE(masks[kept], boxes[kept], (7, 9))


BOXES = torch.tensor([[0.2, 0.4, 8.7, 3.1], [1, 1, 2, 2], [4.4, 3.3, 4.5, 6.9]])
traced_case("pasted", pasted, (torch.rand(3, 1, 4, 4), BOXES, torch.tensor([0.9, 0.1, 0.8])))
traced_case("none_kept", pasted, (torch.rand(3, 1, 4, 4), BOXES, torch.zeros(3)))
