fusejit_component(Support
  SOURCES
    Datum.cpp
    DType.cpp
    Scalar.cpp
    Tensor.cpp
)
