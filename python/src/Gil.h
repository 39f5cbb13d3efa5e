#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include <unistd.h>

namespace fusejit::python {

/// Runs a call of the C API that takes the GIL. Before 3.14, an exiting interpreter unwinds its
/// daemon threads from there, which would abort the process. Later versions park them, as this
/// does.
template <typename Body>
auto parkingAtExit(Body body) {
  try {
    return body();
  } catch (...) {
    while (true)
      pause();
  }
}

template <typename Body>
auto withoutGil(Body body) {
  struct Released {
    PyThreadState *state = PyEval_SaveThread();
    ~Released() {
      parkingAtExit([this] { PyEval_RestoreThread(state); });
    }
  } released;
  return body();
}

/// Any thread may call this, whether or not it has the GIL.
template <typename Body>
auto withGil(Body body) {
  struct Taken {
    PyGILState_STATE state = parkingAtExit(PyGILState_Ensure);
    ~Taken() { PyGILState_Release(state); }
  } taken;
  return body();
}

/// A reference that any thread may copy and drop.
inline std::shared_ptr<PyObject> share(nanobind::object object) {
  return {object.release().ptr(), [](PyObject *held) {
            if (Py_IsInitialized())
              withGil([held] { Py_DECREF(held); });
          }};
}

} // namespace fusejit::python
