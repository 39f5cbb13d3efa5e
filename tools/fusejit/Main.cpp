#include "Check.h"
#include "Inputs.h"
#include "Outputs.h"
#include "PrintText.h"
#include "Profile.h"
#include "Progress.h"
#include "Timing.h"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

namespace fusejit::cli {
namespace {

constexpr const char *modelHelp = "An .onnx, .pt2, .pt or .ir file";

struct Request {
  std::string model;
  std::string method;
  Options options;
  uint64_t seed = 0;
  std::vector<std::string> outputPaths;
  double seconds = 1;
  bool profile = false;
  std::string tracePath;
  std::string stage;
};

CLI::App *addCommand(CLI::App &app, const std::string &name, const std::string &description,
                     Request &request) {
  CLI::App *command = app.add_subcommand(name, description);
  command->add_option("MODEL", request.model, modelHelp)->required();
  command->add_option("--method", request.method, "The method to call (default: forward)");
  command
      ->add_option("--threads", request.options.threads, "The most threads to use (default: all)")
      ->check(CLI::Range(1, std::numeric_limits<int>::max()).description(""));
  command->add_option("--target", request.options.target,
                      "avx512, avx2 or neon (default: the best that this CPU has)");
  command->add_option("--seed", request.seed, "Seeds the random inputs (default: 0)");
  command->add_flag("--verify", request.options.verify, "Run the verifier after every pass");
  // The inputs are extras, since CLI11 would split a positional such as [1,2] at its commas.
  command->allow_extras()->footer(inputsHelp);
  return command;
}

void runModel(const Module &module, std::span<const Datum> inputs, const Request &request) {
  std::vector<Output> outputs = flatten(module, module.call(inputs));
  if (!request.outputPaths.empty())
    writeOutputs(outputs, request.outputPaths);
  for (const Output &output : outputs)
    printText(stdout, "{}: {}\n", output.name, summarize(output.value));
}

void benchModel(const Module &module, std::span<const Datum> inputs, Seconds loadTime,
                const Request &request) {
  reportTimings(module, inputs, loadTime, Seconds(request.seconds));
  if (request.profile)
    reportProfile(module, inputs, Seconds(request.seconds));
  if (!request.tracePath.empty())
    writeTrace(module, inputs, request.tracePath);
}

int execute(int argc, char **argv) {
  CLI::App app("Compiles a saved model into fused CPU kernels, and runs it.", "fusejit");
  app.set_version_flag("--version", "fusejit " FUSEJIT_VERSION);
  app.require_subcommand(1);
  Request request;

  CLI::App *run = addCommand(app, "run", "Run a model and summarise its outputs", request);
  run->add_option("-o,--output", request.outputPaths,
                  "One .safetensors file for all outputs, or repeated, a .npy file for each")
      ->allow_extra_args(false);
  CLI::App *bench = addCommand(app, "bench", "Time a model's loading and calls", request);
  bench->add_option("--seconds", request.seconds, "How long to keep calling (default: 1)")
      ->check(CLI::Range(0.0, 600.0).description(""));
  bench->add_flag("--profile", request.profile,
                  "Time each kernel, and name the layers that it came from");
  bench->add_option("--trace", request.tracePath, "Write one call's kernels as a Chrome trace");
  addCommand(app, "explain", "Print the optimised graph", request)
      ->add_option("--after", request.stage, "Print the program after this stage instead")
      ->check(CLI::IsMember(Module::stages()));

  CLI::App *check =
      app.add_subcommand("check", "List a model's inputs, outputs and unsupported ops");
  check->add_option("MODEL", request.model, modelHelp)->required();

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &helpOrVersion) {
    return app.exit(helpOrVersion);
  }

  if (check->parsed()) {
    checkModel(request.model);
    return 0;
  }
  request.options.onProgress = progressOnTerminal();
  std::optional<Module> module;
  Seconds loadTime = timeOf([&] {
    module = Module::load(request.model, request.options);
    if (!request.method.empty())
      module = module->method(request.method);
  });
  std::vector<Datum> inputs =
      makeInputs(app.remaining(/*recurse=*/true), module->parameters(), request.seed);
  if (run->parsed())
    runModel(*module, inputs, request);
  else if (bench->parsed())
    benchModel(*module, inputs, loadTime, request);
  else
    printText(stdout, "{}", module->explain(inputs, request.stage));
  return 0;
}

} // namespace
} // namespace fusejit::cli

int main(int argc, char **argv) {
  try {
    int status = fusejit::cli::execute(argc, argv);
    if (std::fflush(stdout) != 0)
      throw std::system_error(errno, std::generic_category(), "cannot write the output");
    return status;
  } catch (const CLI::ParseError &error) {
    fmt::print(stderr, "error: {}\nnote: --help lists the commands and options\n", error.what());
  } catch (const std::bad_alloc &) {
    std::fputs("error: out of memory\n", stderr);
  } catch (const std::exception &error) {
    fusejit::cli::printText(stderr, "error: {}\n", error.what());
  }
  return 1;
}
