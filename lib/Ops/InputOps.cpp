// Checks of a call's inputs against what the model's file declares.

#include "Families.h"

#include <cmath>

namespace fusejit {

void defineInputOps(OpRegistry &ops) {
  ops.define("prim::CheckTensor(Tensor self, ScalarType dtype, int[]? sizes, str declared) -> ()",
             [](Expr self, DType dtype, const std::optional<std::vector<int64_t>> &sizes,
                const std::string &declared) {
               bool fits = self.dtype() == dtype && (!sizes || sizes->size() == self.rank());
               for (size_t dim = 0; fits && sizes && dim < self.rank(); ++dim)
                 fits =
                     (*sizes)[dim] < 0 || self.assumptions().equal(self.size(dim), (*sizes)[dim]);
               if (!fits)
                 fail("the model takes {}, but got {}", declared, self.describe());
               return None();
             });
  ops.define("prim::CheckRange(int value, int? low, int? high, str what) -> ()",
             [](Builder &builder, const Index &value, const std::optional<Index> &low,
                const std::optional<Index> &high, const std::string &what) {
               Assumptions &assumptions = builder.assumptions;
               bool isLow = low && !assumptions.lessEqual(*low, value);
               if (isLow || (high && !assumptions.lessEqual(value, *high)))
                 fail("{} is {}, but the model was exported for at {} {}", what,
                      assumptions.hint(value), isLow ? "least" : "most",
                      assumptions.hint(isLow ? *low : *high));
               return None();
             });
  ops.define("prim::CheckEqual(t value, t expected, str what) -> ()", [](Builder &builder,
                                                                         const Abstract &value,
                                                                         const Abstract &expected,
                                                                         const std::string &what) {
    auto isNan = [](const Abstract &x) { return x.is<double>() && std::isnan(x.get<double>()); };
    bool same = value.is<None>() || expected.is<None>() || value.isTensor()
                    ? value.index() == expected.index()
                    : (isNan(value) && isNan(expected)) || areEqual(builder, value, expected);
    if (!same)
      fail("{} is {}, but the model was exported for {}", what, value.text(builder.assumptions),
           expected.text(builder.assumptions));
    return None();
  });
}

} // namespace fusejit
