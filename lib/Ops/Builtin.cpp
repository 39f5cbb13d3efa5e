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
    ops.addFamily("Transformer", defineTransformerOps);
    ops.addFamily("Dict", defineDictOps);
    return ops;
  }();
  return registry;
}

} // namespace fusejit
