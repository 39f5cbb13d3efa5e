#pragma once

#include "../Archive.h"
#include "Ast.h"
#include "fusejit/IR/Program.h"

#include <deque>
#include <set>

namespace fusejit::torchscript {

/// An archive's source and the constants that it refers to. A file is parsed when a name in it is
/// first looked up.
class SourceLibrary {
public:
  /// A class or function that is used, and so has to be compiled.
  struct Definition {
    std::string name;
    const Statement *statement;
  };

  SourceLibrary(const Archive &archive, int64_t version, std::vector<Datum> constants)
      : archive(archive), version(version), constants(std::move(constants)) {}

  /// The class or function of that qualified name, or null.
  const Statement *find(const std::string &name);
  const Statement &findClass(const std::string &name);
  /// The method or the declaration of an attribute in a class, or null.
  const Statement *findMember(const Statement &definition, std::string_view name);
  /// Hands out, once each, the definitions that have been found.
  std::optional<Definition> takeFound();

  /// The type that an annotation spells. A named tuple is a tuple.
  Type resolveType(const Expr &annotation);
  /// The declared type of an attribute, or of a method's result. Any where there is none.
  Type memberType(const Type &owner, std::string_view name);
  Type resultType(const Statement &function);
  /// The members of an enum as a dict from values to names, or nothing for any other type.
  std::optional<Dict> enumNames(const Type &type);

  /// The value of a literal, of CONSTANTS.cN, of a device or of an enum's member.
  std::optional<Datum> constantValue(const Expr &expr);
  /// A parameter's default: a constant, or a container of them.
  Datum evaluateDefault(const Expr &expr);

  /// The record that holds the definition of a qualified name.
  static std::string fileOf(std::string_view name);

  /// For all syntax trees, and the constants, types and places that graphs copy from them.
  Budget budget{"the source"};

private:
  using File = std::map<std::string, Statement, std::less<>>;

  const File &load(const std::string &path);
  Type resolveType(const Expr &annotation, size_t &parts);
  Type resolveClass(const std::string &name, size_t &parts);

  const Archive &archive;
  int64_t version;
  std::vector<Datum> constants;
  std::map<std::string, File> files;
  std::deque<DebugRecords> debugRecords;
  std::map<const Statement *, std::map<std::string_view, const Statement *>> members;
  std::set<const Statement *> everFound;
  std::deque<Definition> untaken;
  size_t typeDepth = 0;
};

/// Whether a class derives from `base`, such as "Module" or "NamedTuple".
bool derivesFrom(const Statement &definition, std::string_view base);

/// An attribute that a statement of a class declares, and its type.
struct Declaration {
  std::string_view name;
  const Expr *annotation;
};
std::optional<Declaration> declarationOf(const Statement &statement);

} // namespace fusejit::torchscript
