"""Defines torchvision's ops by ONNX Runtime's, so that programs can call them without it."""

import importlib.util

import numpy
import torch

TORCHVISION = torch.library.Library("torchvision", "FRAGMENT")


def define(schema):
    def register(function):
        # A second definition would abort the process that imports torchvision.
        if importlib.util.find_spec("torchvision"):
            importlib.import_module("torchvision")
            return
        TORCHVISION.define(schema)
        TORCHVISION.impl(schema.split("(")[0], function, "CompositeExplicitAutograd")

    return register


def in_onnx_runtime(op, *inputs, **attributes):
    from onnx_harness import one_node, session_of

    model, given = one_node(op, [x.contiguous().numpy() for x in inputs], **attributes)
    named = {f"x{i}": x for i, x in enumerate(given)}
    return torch.from_numpy(numpy.array(session_of(model).run(None, named)[0]))


@define("nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")
def _(boxes, scores, threshold):
    limits = torch.tensor([len(boxes)]), torch.tensor([threshold])
    return in_onnx_runtime("NonMaxSuppression", boxes[None], scores[None, None], *limits)[:, 2]


@define(
    "roi_align(Tensor input, Tensor rois, float spatial_scale, int pooled_height, "
    "int pooled_width, int sampling_ratio, bool aligned) -> Tensor",
)
def _(x, regions, scale, height, width, samples, aligned):
    options = {"output_height": height, "output_width": width, "sampling_ratio": samples}
    options["coordinate_transformation_mode"] = "half_pixel" if aligned else "output_half_pixel"
    owners = regions[:, 0].long()
    return in_onnx_runtime("RoiAlign", x, regions[:, 1:], owners, spatial_scale=scale, **options)
