// The families of ops. Each lives in the file of its name.

#include "fusejit/Ops/Registry.h"

namespace fusejit {

void defineScalarOps(OpRegistry &ops);
void defineMathOps(OpRegistry &ops);
void defineStringOps(OpRegistry &ops);
void defineContainerOps(OpRegistry &ops);
void defineListOps(OpRegistry &ops);
void defineDictOps(OpRegistry &ops);
void defineMetadataOps(OpRegistry &ops);
void defineElementwiseOps(OpRegistry &ops);
void defineActivationOps(OpRegistry &ops);
void defineShapeOps(OpRegistry &ops);
void defineIndexingOps(OpRegistry &ops);
void defineCreationOps(OpRegistry &ops);
void defineReductionOps(OpRegistry &ops);
void defineNormalizationOps(OpRegistry &ops);
void defineMatmulOps(OpRegistry &ops);
void defineConvolutionOps(OpRegistry &ops);
void definePoolingOps(OpRegistry &ops);
void defineTransformerOps(OpRegistry &ops);
void defineInputOps(OpRegistry &ops);
void defineFunctionOps(OpRegistry &ops);
void defineStridedOps(OpRegistry &ops);
void definePaddingOps(OpRegistry &ops);
void defineArrangementOps(OpRegistry &ops);
void defineScatterOps(OpRegistry &ops);
void defineSearchOps(OpRegistry &ops);
void defineSortOps(OpRegistry &ops);
void defineSequenceOps(OpRegistry &ops);
void defineCumulativeOps(OpRegistry &ops);
void defineDistanceOps(OpRegistry &ops);
void defineContractionOps(OpRegistry &ops);
void defineRecurrentOps(OpRegistry &ops);
void defineResizeOps(OpRegistry &ops);
void defineOnnxResizeOps(OpRegistry &ops);
void defineSamplingOps(OpRegistry &ops);
void defineDetectionOps(OpRegistry &ops);
void defineSynonymOps(OpRegistry &ops);

namespace onnx {
void defineElementwiseOps(OpRegistry &ops);
void defineShapeOps(OpRegistry &ops);
void defineIndexingOps(OpRegistry &ops);
void defineReductionOps(OpRegistry &ops);
void defineNormalizationOps(OpRegistry &ops);
void defineProductOps(OpRegistry &ops);
void defineSequenceOps(OpRegistry &ops);
void defineAttentionOps(OpRegistry &ops);
void defineFusedAttentionOps(OpRegistry &ops);
void defineQuantizedOps(OpRegistry &ops);
void defineSignalOps(OpRegistry &ops);
void defineConvolutionOps(OpRegistry &ops);
} // namespace onnx
void defineCountingOps(OpRegistry &ops);

const OpRegistry &OpRegistry::builtin() {
  static const OpRegistry registry = [] {
    OpRegistry ops;
    ops.addFamily("Scalar", defineScalarOps);
    ops.addFamily("Math", defineMathOps);
    ops.addFamily("String", defineStringOps);
    ops.addFamily("Container", defineContainerOps);
    ops.addFamily("List", defineListOps);
    ops.addFamily("Metadata", defineMetadataOps);
    ops.addFamily("Elementwise", defineElementwiseOps, /*pointwise=*/true);
    ops.addFamily("Activation", defineActivationOps, /*pointwise=*/true);
    ops.addFamily("Shape", defineShapeOps);
    ops.addFamily("Indexing", defineIndexingOps);
    ops.addFamily("Creation", defineCreationOps);
    ops.addFamily("Reduction", defineReductionOps);
    ops.addFamily("Normalization", defineNormalizationOps);
    ops.addFamily("Matmul", defineMatmulOps);
    ops.addFamily("Convolution", defineConvolutionOps);
    ops.addFamily("Pooling", definePoolingOps);
    ops.addFamily("Function", defineFunctionOps, /*pointwise=*/true);
    ops.addFamily("Strided", defineStridedOps);
    ops.addFamily("Padding", definePaddingOps);
    ops.addFamily("Arrangement", defineArrangementOps);
    ops.addFamily("Scatter", defineScatterOps);
    ops.addFamily("Search", defineSearchOps);
    ops.addFamily("Sort", defineSortOps);
    ops.addFamily("Sequence", defineSequenceOps);
    ops.addFamily("Cumulative", defineCumulativeOps);
    ops.addFamily("Distance", defineDistanceOps);
    ops.addFamily("Contraction", defineContractionOps);
    ops.addFamily("Recurrent", defineRecurrentOps);
    ops.addFamily("Resize", defineResizeOps);
    ops.addFamily("ONNX resize", defineOnnxResizeOps);
    ops.addFamily("Sampling", defineSamplingOps);
    ops.addFamily("Detection", defineDetectionOps);
    ops.addFamily("Counting", defineCountingOps);
    ops.addFamily("Transformer", defineTransformerOps);
    ops.addFamily("Dict", defineDictOps);
    ops.addFamily("ONNX elementwise", onnx::defineElementwiseOps);
    ops.addFamily("ONNX shape", onnx::defineShapeOps);
    ops.addFamily("ONNX indexing", onnx::defineIndexingOps);
    ops.addFamily("ONNX reduction", onnx::defineReductionOps);
    ops.addFamily("ONNX normalization", onnx::defineNormalizationOps);
    ops.addFamily("ONNX product", onnx::defineProductOps);
    ops.addFamily("ONNX sequence", onnx::defineSequenceOps);
    ops.addFamily("ONNX attention", onnx::defineAttentionOps);
    ops.addFamily("ONNX fused attention", onnx::defineFusedAttentionOps);
    ops.addFamily("ONNX quantised", onnx::defineQuantizedOps);
    ops.addFamily("ONNX convolution", onnx::defineConvolutionOps);
    ops.addFamily("ONNX signal", onnx::defineSignalOps);
    ops.addFamily("Input", defineInputOps);
    ops.addFamily("Synonym", defineSynonymOps);
    return ops;
  }();
  return registry;
}

} // namespace fusejit
