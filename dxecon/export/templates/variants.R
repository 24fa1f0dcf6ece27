# Scenarios and subgroups ----
# Each starts from `inputs`, with any change that you made, and then takes its `own` values. Those
# under `follows` come from another fit, and give way if you changed the base case's. `stays` are
# the inputs that its pasted values cannot follow, and `dxecon` has dxecon's own results.

variants <- list(
{% for variant in variants %}
  list(
    kind = "{{ variant.kind }}", name = {{ variant.name | string }},
    model = {{ variant.function }}, prefix = "{{ variant.prefix }}",
    own = list(
{% if variant.own %}
{{ variant.own }}
{% endif %}
    ),
{{ variant.follows }},
{{ variant.stays }},
{{ variant.stored }}
  ){{ "," if not loop.last }}
{% endfor %}
)

run_variant <- function(variant) {
  own <- variant$own
  for (name in names(variant$follows)) {
    leader <- variant$follows[[name]]
    if (!identical(as.numeric(inputs[[leader$name]]), leader$exported)) own[[name]] <- inputs[[leader$name]]
  }
  given <- c(own, inputs[setdiff(names(inputs), names(own))])
  for (name in names(variant$stays)) {
    if (!identical(as.numeric(given[[name]]), as.numeric(variant$stays[[name]]))) {
      stop("A pasted value does not follow your change to ", name, ". Make it in dxecon.", call. = FALSE)
    }
  }
  columns <- paste0(ifelse(names(given) %in% names(own), variant$prefix, ""), names(given))
  run_model(variant$model, given, columns)
}

in_each_variant <- lapply(variants, function(variant) {
  title <- paste0("The ", variant$kind, " ", variant$name)
  found <- tryCatch(suppressMessages(run_variant(variant)), error = function(error) {
    message("\n", title, " has no results. ", conditionMessage(error))
  })
  results <- matrix(NA_real_, length(strategies), 4)
  if (!is.null(found)) {
    results[] <- c(
      found$deterministic$cost, found$deterministic$qalys, colMeans(found$psa$cost), colMeans(found$psa$qalys)
    )
    tell(paste0(title, ": means of the PSA"), incremental(results[, 3], results[, 4]))
    tell_probabilities(found$psa)
    tell_gap(c(results), variant$dxecon)
{% if program.counts %}
    counts <<- rbind(counts, count_table(found, variant$kind, variant$name))
{% endif %}
  }
  results
})
{% if program.counts %}
write_counts()
{% endif %}
must_be_ours(variants_file, "^[^,]*kind,name,strategy,")
write_table(
  c("kind", "name", "strategy", "cost", "{{ effect }}", "psa_cost", "psa_{{ effect }}"),
  c(
    lapply(c("kind", "name"), function(key) as_text(rep(sapply(variants, `[[`, key), each = length(strategies)))),
    list(as_text(rep(strategies, length(variants)))),
    in_full(do.call(rbind, in_each_variant))
  ),
  variants_file
)
