// Runs named passes on text IR, with the verifier after each, and prints the result.

#include "fusejit/Driver/Pipeline.h"
#include "fusejit/IR/Text.h"
#include "fusejit/IR/Verifier.h"
#include "fusejit/Ops/Nodes.h"
#include "fusejit/Support/Check.h"
#include "fusejit/Transforms/Specialize.h"

#include <CLI/CLI.hpp>
#include <llvm-c/Target.h>

#include <fstream>
#include <iostream>

using namespace fusejit;

namespace {

struct Request {
  std::string input = "-";
  std::vector<std::string> passes;
  std::string target = "avx512";
  std::string emit;
  int64_t hint = 48;
  bool split = false;
  bool listOps = false;
};

/// Tensors have their declared types, and each int is a symbol.
std::vector<Pattern> declaredArguments(const Graph &graph, int firstFreeSymbol) {
  std::vector<Pattern> arguments;
  for (const Value *input : graph.inputs()) {
    if (!input->type.isComplete() && input->type.kind != Type::Kind::Int)
      fail("input %{} must be an int, or a tensor with a dtype and sizes", input->name);
    arguments.push_back({input->type, Index(Variable{Variable::Kind::Signed, firstFreeSymbol++})});
  }
  return arguments;
}

/// Lets a test declare weights without a file beside it.
void fillMissingTensors(const Graph &graph) {
  walk(graph.block(), [](Node *node) {
    if (node->is("prim::Constant") && !constantOf(node->output())) {
      Dims sizes;
      for (const Index &size : node->output()->sizes())
        sizes.append(size.evaluate({}));
      Tensor ones = Tensor::empty(node->output()->dtype(), sizes);
      for (int64_t i = 0; i < ones.numel(); ++i)
        ones.set(i, Scalar::fromInt(1, ones.dtype));
      node->set("value", Datum(ones));
    }
  });
}

std::unique_ptr<Graph> specializeWhole(const Graph &graph, std::vector<Pattern> arguments,
                                       Assumptions &assumptions) {
  try {
    return specialize(Region::wholeOf(graph), std::move(arguments), assumptions,
                      {.hasThreads = true})
        .graph;
  } catch (const NeedsRuntime &needs) {
    fail("{}: needs the runtime", placeOf(*needs.node));
  }
}

std::string transform(const Request &request, std::string_view text) {
  constexpr int declaredSymbols = 16;
  std::unique_ptr<Graph> graph = parseGraph(text);
  verify(*graph);
  if (!request.passes.empty())
    fillMissingTensors(*graph);
  Assumptions assumptions(std::vector(declaredSymbols + graph->inputs().size(), request.hint));
  PassContext context{Target::named(request.target), assumptions};
  for (const std::string &name : request.passes) {
    auto pass = std::ranges::find(pipeline(), name, &NamedPass::name);
    if (name == "specialize" || name == "all")
      graph = specializeWhole(*graph, declaredArguments(*graph, declaredSymbols), assumptions);
    else if (pass != pipeline().end())
      pass->run(*graph, context);
    else if (auto early = std::ranges::find(programPipeline(), name, &NamedProgramPass::name);
             early != programPipeline().end())
      early->run(*graph);
    else if (name != "optimize")
      fail("unknown pass '{}'", name);
    if (name == "optimize" || name == "all")
      optimize(*graph, context, /*verifyEach=*/true);
    verify(*graph);
  }
  return request.emit.empty() ? printWithGuards(*graph, assumptions)
                              : printKernels(*graph, context, request.emit);
}

/// With --split, an error is printed in its graph's place, so that one test can hold several.
void run(const Request &request) {
  if (request.listOps) {
    std::cout << OpRegistry::builtin().table();
    return;
  }
  std::ifstream file(request.input);
  std::string text(std::istreambuf_iterator<char>(request.input == "-" ? std::cin : file), {});
  if (!request.split) {
    std::cout << transform(request, text);
    return;
  }
  constexpr std::string_view marker = "# -----\n";
  for (size_t start = 0, end = 0; end != std::string::npos; start = end + marker.size()) {
    end = text.find(marker, start);
    try {
      std::cout << transform(request, std::string_view(text).substr(start, end - start));
    } catch (const InternalError &) {
      throw;
    } catch (const Error &error) {
      std::cout << "error: " << error.what() << '\n';
    }
    std::cout << marker;
  }
}

} // namespace

int main(int argc, char **argv) {
  std::string names = "specialize";
  for (const NamedPass &pass : pipeline())
    names += fmt::format(", {}", pass.name);
  std::string early;
  for (const NamedProgramPass &pass : programPipeline())
    early += fmt::format("{}, ", pass.name);
  Request request;
  CLI::App app("Runs passes on text IR.");
  app.add_option("input", request.input, "An .ir file; by default standard input")
      ->check(CLI::ExistingFile);
  app.add_option("-p,--passes", request.passes,
                 fmt::format("Of {}{}. 'optimize' is all after specialize, and 'all' is both",
                             early, names))
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_option("--target", request.target, "avx512, avx2 or neon")->capture_default_str();
  app.add_option("--emit", request.emit, "Print the kernels and not the graph")
      ->check(CLI::IsMember(std::vector<std::string>(codeFormats().begin(), codeFormats().end())));
  app.add_option("--hint", request.hint, "The typical value of every symbol")
      ->capture_default_str();
  app.add_flag("--split", request.split,
               "Treat the parts between '# -----' lines as separate graphs");
  app.add_flag("--list-ops", request.listOps, "Print the table of supported ops");
  CLI11_PARSE(app, argc, argv);

  // The library links only the host's back end. Tests show the code for every target.
  for (auto initialize :
       {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
        LLVMInitializeX86AsmPrinter, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
        LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter})
    initialize();
  try {
    run(request);
  } catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
