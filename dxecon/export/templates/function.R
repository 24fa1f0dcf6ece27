function(inputs, drawn, means, n, at_means) with(hashed(inputs), {
  by_state <- function(...) unlist(lapply(list(...), rep_len, n))
  each_state <- function(value) rep_len(value, n * {{ run.model.structure.people.states | length }})
  over_states <- function(value) rowSums(matrix(value, n))
{% if "in_state(" in body %}
  in_state <- function(value, state) value[(state - 1) * n + seq_len(n)]
{% endif %}
  by_strategy <- function(...) matrix(c(...), n)
{% if budget %}
  by_year <- function(...) matrix(by_state(...), n)
{% endif %}
  # At the means, an accuracy from evidence is the mean of its draws at its operating point.
  over_draws <- function(value) if (at_means) mean(value) else value
  must_lie_in <- function(value, low, high, slack, name, remedy = "") {
    wrong <- value[which(value < low - slack | value > high + slack)]
    if (length(wrong) == 0) return()
    stop(name, " is ", signif(wrong[1], 7), if (!at_means) " in a draw", ", but cannot be ",
      if (wrong[1] < low) paste("below", low) else paste("above", high), ". ", remedy, call. = FALSE)
  }
{{ body }}
{% for cell in shortfall %}
  if (at_means) message({{ (cell.name ~ ", at the means: ") | string }}, signif({{ cell.identifier }}, 10))
{% endfor %}

  list(
{% for line in budget + counts %}
{{ line }},
{% endfor %}
{{ results.cost }},
{{ results.qalys }}
  )
})
