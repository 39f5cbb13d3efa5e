find_package(dlpack REQUIRED)
find_package(nlohmann_json REQUIRED)

fusejit_component(Support
  LINKS dlpack::dlpack nlohmann_json::nlohmann_json
  SOURCES
    BinaryFile.cpp
    Containers.cpp
    Datum.cpp
    DLPack.cpp
    DType.cpp
    JsonDocument.cpp
    Npy.cpp
    Safetensors.cpp
    Scalar.cpp
    Target.cpp
    Tensor.cpp
    WeightArena.cpp
)
