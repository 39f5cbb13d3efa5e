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
  void pop() { scopes.pop_back(); }
  const Writer &writer() const { return scopes.back().writer; }
  /// That of the open vector loop, or one lane.
  const Width &width() const;

  /// It has one lane unless the term depends on the vector loop.
  Reg valueOf(const Term *term);
  void store(Reg value, const Address &to);

private:
  struct Scope {
    Writer writer;
    VarSet known;
    Width width;
    std::unordered_map<const Term *, Reg> values;
  };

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
  std::deque<Scope> scopes;
};

} // namespace fusejit::kernel
