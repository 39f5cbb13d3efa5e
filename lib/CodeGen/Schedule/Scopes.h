#pragma once

#include "Box.h"

namespace fusejit::kernel {

/// The lanes that a loop's body works on.
struct Width {
  int lanes = 1;
  Active active;
};

/// The open loops of one pass. It writes each term once, in the outermost loop that can hold it.
class Scopes {
public:
  Scopes(const Box &box, size_t pass, const Writer &writer);

  /// Opens `body`, in which `var` has a value. A vector loop gives its width.
  void push(Body &body, std::optional<Var> var, const Width &width = {});
  void pop();
  const Writer &writer() const { return scopes.back().writer; }
  /// That of the open vector loop, or one lane.
  const Width &width() const;

  /// It has one lane unless the term depends on the vector loop.
  Reg valueOf(const Term *term);
  void store(Reg value, const Address &to);

  /// Like push, for a loop that gives `var` all of `values` at once.
  void pushSeveral(Body &body, Var var, Indices values);
  /// Stores a term for each of those values, or once if no such loop is open.
  void storeEach(const Term *term, const Address &to);

private:
  struct Scope {
    Writer writer;
    VarSet known;
    Width width;
    std::unordered_map<const Term *, Reg> values;
    /// In place of `values`, for terms that depend on the loop of pushSeveral.
    std::unordered_map<const Term *, std::vector<Reg>> severalValues;
    std::vector<std::pair<Address, Reg>> loaded;
  };
  struct Several {
    Var var;
    Indices values;
    size_t scope;
  };

  std::deque<Scope>::iterator homeOf(const Term &term);
  Width widthOf(const Term &term, const Scope &home) const;
  std::vector<Reg> valuesOf(const Term *term);
  Reg writeAt(const Term &term, const Index &value, Scope &home);
  Reg writePosition(const Term &term, const Index &index, const Writer &out, const Width &width);
  Reg write(const Term &term, const Writer &out, const Width &width);
  Reg writeLoad(const Address &from, DType dtype, const Writer &out, const Width &width);
  Reg writeIndex(const Index &index, const Writer &out, const Width &width);
  Reg writeAtom(const IndexAtom &atom, const Writer &out, const Width &width);
  Reg writeChecked(const Term &term, std::vector<Reg> operands, const Writer &out,
                   const Width &width);
  /// The step from lane to lane, if it is the same for all.
  std::optional<Index> laneStep(const Index &index, const Width &width);

  const Box &box;
  size_t pass;
  std::optional<Var> vector;
  std::optional<Several> several;
  std::deque<Scope> scopes;
};

} // namespace fusejit::kernel
