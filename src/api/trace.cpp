#include "api/trace.h"

#include <algorithm>
#include <map>

#include "api/reducer.h"
#include "api/traced.h"
#include "ir/mistakes.h"
#include "support/error.h"

namespace tiga::api {

using Bound = std::map<std::string, ir::Value, std::less<>>;

struct Role {
  std::shared_ptr<const Scope> scope;
  /// What the method calls it, and the group that binds it.
  std::string_view name, label;
  Bound bound;
  /// For the nodes' fields, as an edge sees them.
  std::optional<ir::Map> gathered_by;
};

namespace {

constexpr ir::Map kToSrc{ir::RelationId(0), ir::End::Src};
constexpr ir::Map kToDst{ir::RelationId(0), ir::End::Dst};

/// Ends its scope however the method ends.
class OpenScope {
 public:
  explicit OpenScope(Scope scope) : scope_(std::make_shared<Scope>(std::move(scope))) {}
  OpenScope(const OpenScope&) = delete;
  OpenScope& operator=(const OpenScope&) = delete;
  ~OpenScope() { scope_->is_open = false; }

  [[nodiscard]] std::shared_ptr<const Scope> get() const { return scope_; }

 private:
  std::shared_ptr<Scope> scope_;
};

class Tracer {
 public:
  Tracer(const v1::Graph& graph, const v1::Inputs& inputs)
      : signature_{graph.impl().kind},
        builder_(std::make_shared<ir::Builder>(sets_for(signature_.kind, inputs))),
        is_shared_(!inputs.ndata.empty()) {
    const std::vector<std::int64_t> sizes = sizes_on(graph, signature_.kind, builder_->sets());
    for (std::size_t i = 0; i < kGroups.size(); ++i) {
      const Group& group = kGroups[i];
      for (const v1::Inputs::Named& input : inputs.*group.member) {
        const ir::Value value = builder_->add_input(type_of(group, input, builder_->sets(), sizes));
        if (!bound_[group.label].emplace(input.name, value).second)
          fail(ErrorKind::Value, group.label, "= has '", input.name, "' twice; rename one");
        signature_.names[i].push_back(input.name);
      }
    }
    if (const std::int64_t axes = signature_.kind.axes; axes > 0) {
      const ir::Attributes offset{.domain = edges(), .dtype = DType::I64, .shape = {axes}};
      bound_["edge"].emplace("offset", builder_->apply(ir::Op::Offset, {}, offset));
    }
  }

  Recording record(const v1::MessagePassing& program) {
    const Reduction& reducer = program.reducer.impl();
    if (!program.edge) fail(ErrorKind::Type, "the program has no edge(); give it one");
    if (program.node && reducer.is_per_edge) {
      fail(ErrorKind::Type, "the program has a node(), but its reducer gives one row an edge and ",
           "so no aggregate; remove node(), or reduce");
    }
    const ir::Value aggregate = trace_edge(program);
    const ir::Domain domain = reducer.is_per_edge ? edges() : destinations();
    std::vector<ir::Value> results =
        program.node ? trace_node(program, aggregate) : std::vector{aggregate};
    for (ir::Value& result : results) result = builder_->spread(result, domain);
    return {signature_, builder_->finish(results)};
  }

 private:
  [[nodiscard]] ir::Domain edges() const { return builder_->sets().edges(kToDst); }
  [[nodiscard]] ir::Domain destinations() const { return builder_->sets().nodes(kToDst); }

  ir::Value trace_edge(const v1::MessagePassing& program) {
    const OpenScope scope({builder_, "edge", edges()});
    const v1::Values messages =
        with_rows(scope, program.edge(fields(scope, "src", kToSrc), fields(scope, "dst", kToDst),
                                      fields(scope, "edge"), fields(scope, "params")));
    const Reduction& reducer = program.reducer.impl();
    if (messages.size() != (reducer.takes_score ? 2 : 1)) {
      fail(ErrorKind::Type, "edge() returned ", messages.size(), " values for its reducer; return ",
           reducer.takes_score ? "Values{score, value}" : "one (concat makes one from several)");
    }
    return reducer.reduce(messages, kToDst);
  }

  std::vector<ir::Value> trace_node(const v1::MessagePassing& program, ir::Value aggregate) {
    const OpenScope scope({builder_, "node", destinations()});
    const v1::Values results = with_rows(
        scope, program.node(fields(scope, "dst"), make_value(scope.get(), aggregate, true),
                            fields(scope, "params")));
    if (results.empty()) fail(ErrorKind::Type, "node() returned no values; return one or more");
    std::vector<ir::Value> values(results.size());
    std::ranges::transform(results, values.begin(), expr_of);
    return values;
  }

  v1::Fields fields(const OpenScope& scope, std::string_view role,
                    std::optional<ir::Map> map = {}) {
    const std::string_view label = is_shared_ && (role == "src" || role == "dst") ? "ndata" : role;
    return v1::Fields(
        std::make_shared<const Role>(Role{scope.get(), role, label, bound_[label], map}));
  }

  /// What a method returned. A number stands for that number in every row.
  static v1::Values with_rows(const OpenScope& open, v1::Values values) {
    const std::shared_ptr<const Scope> scope = open.get();
    const v1::Value any = make_value(scope, scope->builder->constant({}, DType::Bool), true);
    for (v1::Value& x : values) {
      scope_of(v1::Values{any, x});
      if (x.impl().has_rows) continue;
      if (x.impl().rank() > 0) {
        fail(ErrorKind::Value, scope->method, "() returned shape ", x.impl().describe(),
             ", which has no row axis; return one row for each ", scope->method);
      }
      x = make_value(scope, expr_in(*scope, x, common_type(v1::Values{any, x})), true);
    }
    return values;
  }

  Signature signature_;
  std::shared_ptr<ir::Builder> builder_;
  bool is_shared_;
  /// By group.
  std::map<std::string_view, Bound> bound_;
};

}  // namespace

Recording trace(const v1::MessagePassing& program, const v1::Graph& graph,
                const v1::Inputs& inputs) {
  return Tracer(graph, inputs).record(program);
}

}  // namespace tiga::api

namespace tiga::v1 {

bool Fields::contains(std::string_view name) const { return impl().bound.contains(name); }

Value Fields::operator[](std::string_view name) const {
  const api::Role& role = impl();
  if (!role.scope->is_open) ir::refuse_ended(role.scope->method);
  const auto found = role.bound.find(name);
  if (found == role.bound.end()) {
    const auto quoted = [](const auto& field) { return cat("'", field.first, "'"); };
    fail(ErrorKind::Value, role.name, ".", name, " is not bound: ", role.label, "= has ",
         role.bound.empty() ? "no fields" : join(role.bound, ", ", quoted), "; pass .", role.label,
         " = {{\"", name, "\", ...}}");
  }
  ir::Builder& builder = *role.scope->builder;
  const ir::Value value =
      role.gathered_by ? builder.gather(found->second, *role.gathered_by) : found->second;
  return api::make_value(role.scope, value, role.name != "params");
}

}  // namespace tiga::v1
