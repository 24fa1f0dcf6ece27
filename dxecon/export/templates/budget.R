# The budget, undiscounted. This is dxecon's own, with each input at its mean.
stored_budget <- data.frame(
{{ stored_budget | join(",\n") }}
)
by_budget_year <- function(current, proposed, ...) {
  data.frame(year = seq_along(current), current, proposed, impact = proposed - current, ...)
}
{% if budget %}
budget_at_means <- by_budget_year(deterministic$current[1, ], deterministic$proposed[1, ])
impact_at <- function(share) apply(psa$proposed - psa$current, 2, quantile, share, na.rm = TRUE)
budget <- by_budget_year(
  colMeans(psa$current), colMeans(psa$proposed), lower = impact_at(0.025), upper = impact_at(0.975)
)
tell("Budget impact, with each input at its mean", budget_at_means)
tell("Budget impact: means of the PSA, and the impact's 95% interval", budget)
budget_gap <- abs(budget_at_means[names(stored_budget)] - stored_budget) / pmax(1, abs(unlist(stored_budget)))
message("\nThe largest relative gap from dxecon's budget is ", signif(max(0, unlist(budget_gap), na.rm = TRUE), 2), ".")
{% else %}
{{ ("It does not follow any change, as " ~ program.budget.why_stored ~ ".") | comment }}
budget_at_means <- by_budget_year(stored_budget$current, stored_budget$proposed)
tell("Budget impact as stored by dxecon, which does not follow any change", budget_at_means)
{% endif %}
