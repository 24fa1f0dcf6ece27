# Costs and events ----
# Events are not discounted. A mean is a ratio of means, and is NA with nothing to divide by.

{% if program.counts.per is string %}
counts_per <- {{ ("events." ~ program.counts.per) | string }}
{% else %}
counts_per <- {{ program.counts.per }}  # people
{% endif %}
comparator <- {{ run.strategies.index(run.simulation.comparator) + 1 }}

count_table <- function(found, kind, name) {
  below <- function(part) {
    each <- if (is.numeric(counts_per)) 1 / counts_per else part[[counts_per]]
    matrix(if (is.null(each)) NA_real_ else each, nrow(part$cost), length(strategies))
  }
  finite <- function(values) ifelse(is.finite(values), values, NA_real_)
  limit <- function(ratios, share) {
    apply(ratios, 2, function(x) if (all(is.finite(x))) quantile(x, share, names = FALSE) else NA_real_)
  }
  events <- setdiff(grep("^events[.]", names(found$psa), value = TRUE), "events.case")
  do.call(rbind, lapply(c("cost", {{ '"qalys", ' if run.effect.kind in ("qalys", "life_years") }}events), function(key) {
    ratios <- found$psa[[key]] / below(found$psa)
    means <- finite(colMeans(found$psa[[key]]) / colMeans(below(found$psa)))
    gaps <- ratios - ratios[, comparator]
    data.frame(
      kind, name, strategy = strategies,
      quantity = if (key == "qalys") "{{ effect }}" else sub("^events[.]", "", key),
      at_means = finite(c(found$deterministic[[key]] / below(found$deterministic))),
      mean = means, lower = limit(ratios, 0.025), upper = limit(ratios, 0.975),
      difference = means - means[comparator],
      difference_lower = limit(gaps, 0.025), difference_upper = limit(gaps, 0.975)
    )
  }))
}
write_counts <- function() {
  must_be_ours(counts_file, "^[^,]*kind,name,strategy,quantity,")
  write_table(names(counts), c(lapply(counts[1:4], as_text), in_full(counts[-(1:4)])), counts_file)
}

counts <- count_table(base_case, "base case", "")
tell({{ ("Costs and events " ~ program.counts.whom) | string }}, cbind(counts[3:4], lapply(counts[5:9], formatC, digits = 5, format = "fg")))
write_counts()
{{ stored_counts }}
counts_gap <- abs(unlist(deterministic[startsWith(names(deterministic), "events.")]) - stored_counts)
message("\nThe largest gap from dxecon's counts, for one person, is ", signif(max(0, counts_gap, na.rm = TRUE), 2), ".")
