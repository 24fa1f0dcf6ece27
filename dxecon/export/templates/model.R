{{ run.title | comment }}
#
# The whole model in base R, exported by dxecon {{ version }}. Run it from its own folder, with Rscript
# or source(). It prints each strategy's results with every input at its mean, runs the
# probabilistic analysis (PSA) on the stored draws, and compares both with dxecon's results.
{% if variants %}
# It then runs each scenario and subgroup, and writes their results to variants_file.
{% endif %}
{% for note in notes %}
#
{{ note | comment }}
{% endfor %}
{% if holds_secret and not program.redact %}
#
# CONFIDENTIAL: some inputs below are marked so, and the draws and results would reveal them.
{% endif %}

# Rscript parses a long function anew after each of its lines, where source() does so once.
script <- gsub("~+~", " ", sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)), fixed = TRUE)
if (sys.nframe() == 0 && isTRUE(file.exists(script))) {
  source(script)
  quit(save = "no")
}

{{ strategies }}
wtp <- c({{ wtp }})
draws_file <- {{ (stem ~ "_draws.csv") | string }}
psa_file <- {{ (stem ~ "_psa.csv") | string }}
{% if program.counts %}
counts_file <- {{ (stem ~ "_counts.csv") | string }}
{% endif %}
{% if variants %}
variants_file <- {{ (stem ~ "_variants.csv") | string }}
{% endif %}


# Inputs ----
# An uncertain input stands here at its mean, and the PSA takes its draws from draws_file. If you
# change it, your value holds in every draw instead.

inputs <- list(
{{ inputs }}
)
{% if unfollowed %}

# A value that was pasted from dxecon holds only while the inputs behind it stay as exported.
must_stay <- function(name, pasted, exported) {
  if (!identical(as.numeric(inputs[[name]]), as.numeric(exported))) {
    stop("'", pasted, "' is out of date, as it does not follow your change to ", name,
      ". Make that change in dxecon, and export again.", call. = FALSE)
  }
}
{{ unfollowed }}
{% endif %}


# The model ----
# Each value holds one number, or one for each of the n draws. What differs by true state holds
{{ ("those for each state in turn: " ~ states ~ ".") | comment }}

invisible(compiler::enableJIT(0))  # compiling a long model takes far longer than running it
# In a hashed environment, as R would otherwise search a long model's names one by one.
hashed <- function(inputs) list2env(inputs, parent = parent.frame(), hash = TRUE)
{% for text, name in functions.items() %}
{% if not loop.first %}
# The same for a scenario or subgroup whose formulas differ.
{% endif %}
{{ name }} <- {{ text }}
{% endfor %}
# R's ifelse() gives only as many values as its test has.
if_else <- function(test, yes, no) {
  ifelse(rep_len(test != 0, max(length(test), length(yes), length(no))), yes, no)
}
{% if "look_up(" in body %}

# A table gives the row of the last key that is not above `at`. If its values are uncertain, they
# are a matrix with a row for each draw.
look_up <- function(keys, values, at) {
  key <- pmax(findInterval(at + 1e-9, keys), 1)
  if (is.matrix(values)) values[cbind(seq_len(nrow(values)), key)] else values[key]
}
next_key <- function(keys, at) keys[pmin(findInterval(at, keys) + 1, length(keys))]
is_within <- function(keys, at) at >= min(keys) - 1e-9 & at <= max(keys) + 1e-9
by_row <- function(keys, value) do.call(cbind, lapply(seq_along(keys), value))
column <- function(values, key) if (is.matrix(values)) values[, key] else values[key]
{% endif %}
{% if "follow_programme(" in body %}

{% include "programmes.R" %}
{% endif %}


# The deterministic case and the PSA ----

stored <- read.csv(draws_file, check.names = FALSE)  # its first row holds the means
stored_as <- function(name) {
  unname(as.matrix(stored[names(stored) == name | startsWith(names(stored), paste0(name, "."))]))
}
in_each_draw <- function(value, column, rows) {
  draws <- stored_as(column)
  if (ncol(draws) == 0) return(value)
  changed <- value != draws[1, ]
  draws[, changed] <- rep(value[changed], each = nrow(draws))
  draws[rows + 1, , drop = column %in% names(stored)]
}
draws <- seq_len(nrow(stored) - 1)

# `columns` names those of draws_file that hold each input's draws.
run_model <- function(model, inputs, columns) {
  drawn_in <- function(rows) Map(in_each_draw, inputs, columns, list(rows))
  in_draws <- function(rows) {
    drawn <- drawn_in(rows)
    n <- if (identical(drawn, inputs)) 1 else length(rows)  # with nothing uncertain, all are alike
    found <- model(drawn, drawn, inputs, n, at_means = FALSE)
    lapply(found, function(values) values[rep_len(seq_len(n), length(rows)), , drop = FALSE])
  }
  deterministic <- model(inputs, drawn_in(draws), inputs, n = 1, at_means = TRUE)
{% if "follow_programme(" in body %}
  blocks <- lapply(split(draws, (draws - 1) %/% 500), in_draws)  # so that a programme fits in memory
  psa <- Reduce(function(first, next_block) Map(rbind, first, next_block), blocks)
{% else %}
  psa <- in_draws(draws)
{% endif %}
  list(deterministic = deterministic, psa = psa)
}

base_case <- run_model(model, inputs, names(inputs))
deterministic <- base_case$deterministic
psa <- base_case$psa


# Results ----

{% if program.run.effect.is_none %}
incremental <- function(cost, qalys) {
  data.frame(strategy = strategies, cost, above_the_cheapest = cost - min(cost))[order(cost), ]
}
{% else %}
# A strategy is on the frontier if it is best at some willingness to pay. Its ICER is the least.
incremental <- function(cost, qalys) {
  icer <- rep(NA_real_, length(cost))
  status <- rep(NA_character_, length(cost))
  for (this in seq_along(cost)[!anyNA(c(cost, qalys))]) {
    dearer <- (cost - cost[this]) * (abs(cost - cost[this]) > 1e-13 * max(abs(cost)))
    better <- (qalys - qalys[this]) * (abs(qalys - qalys[this]) > 1e-13 * max(abs(qalys)))
    from <- max(0, (dearer / better)[better < 0])
    to <- min(Inf, (dearer / better)[better > 0])
    beaten <- any(dearer <= 0 & better >= 0 & (dearer < 0 | better > 0))
    status[this] <- if (beaten) "dominated" else "extendedly dominated"
    if (!beaten && from <= to * (1 + 1e-9)) {
      status[this] <- "frontier"
      if (from > 0) icer[this] <- from
    }
  }
  data.frame(strategy = strategies, cost, {{ program.run.effect.column }} = qalys, icer, status)[order(cost, -qalys), ]
}
{% endif %}

# Exact ties share the probability.
probability_best <- function(wtp, psa) {
  nmb <- wtp * psa$qalys - psa$cost
  best <- nmb == do.call(pmax, as.data.frame(nmb))
  colMeans(best / rowSums(best))
}

# A name stays text in a spreadsheet, even if it starts like a formula.
as_text <- function(text) {
  text <- sub("^([-=+@])", "'\\1", text)
  ifelse(grepl('[",\r\n]', text), paste0('"', gsub('"', '""', text), '"'), text)
}
write_table <- function(header, columns, file) {
  lines <- c(paste(as_text(header), collapse = ","), do.call(paste, c(columns, sep = ",")))
  # Excel takes a file for UTF-8 only if it starts with a byte-order mark.
  if (is.character(file) && any(charToRaw(lines[1]) > 127)) lines[1] <- paste0("\uFEFF", lines[1])
  writeLines(lines, file, useBytes = TRUE)
}
in_full <- function(numbers) lapply(as.data.frame(numbers), function(x) sprintf("%.17g", x))
tell <- function(title, table) {
  message("\n", title, "\n", paste(capture.output(print(table, row.names = FALSE)), collapse = "\n"))
}
tell_probabilities <- function(psa) {
{% if program.run.effect.is_none %}
  tell("Probability of being the cheapest", data.frame(
    strategy = strategies, probability = probability_best(0, psa)
  ))
{% else %}
  tell("Probability of being best, by willingness to pay", data.frame(
    strategy = strategies,
    setNames(lapply(wtp, probability_best, psa), format(wtp, scientific = FALSE, trim = TRUE)),
    check.names = FALSE
  ))
{% endif %}
}
tell_gap <- function(ours, theirs) {
  gap <- max(0, abs(ours - theirs) / pmax(1, abs(theirs)), na.rm = TRUE)
  message(
    "\nThe largest relative gap from dxecon's results is ", signif(gap, 2),
    if (gap > 1e-8) ", so an input or a formula has been changed." else ".",
    if (anyNA(ours)) " Some results are NA, as an input is redacted or outside its range."
  )
}
must_be_ours <- function(file, header) {
  if (file.exists(file) && !any(grepl(header, readLines(file, 1), useBytes = TRUE))) {
    stop(file, " was not written by this script. Move it, or change its name above.", call. = FALSE)
  }
}

write_table(
  c("strategy", "cost", "{{ program.run.effect.column }}"),
  c(list(as_text(strategies)), in_full(cbind(deterministic$cost[1, ], deterministic$qalys[1, ]))),
  stdout()
)
must_be_ours(psa_file, '^[^,]*"?cost[.]')
write_table(
  c(paste0("cost.", strategies), paste0("{{ program.run.effect.column }}.", strategies)),
  in_full(cbind(psa$cost, psa$qalys)),
  psa_file
)
tell("Each input at its mean", incremental(deterministic$cost[1, ], deterministic$qalys[1, ]))
tell("Means of the PSA", incremental(colMeans(psa$cost), colMeans(psa$qalys)))
tell_probabilities(psa)
tell_gap(
  cbind(rbind(deterministic$cost, psa$cost), rbind(deterministic$qalys, psa$qalys)), stored_as("dxecon")
)
{% if stored_budget %}

{% include "budget.R" %}
{% endif %}
{% if program.inputs | selectattr("pasted") | list %}
message("Some inputs are pasted values, which do not follow other inputs. See their comments.")
{% endif %}
{% if program.counts %}


{% include "counts.R" %}
{% endif %}
{% if variants %}


{% include "variants.R" %}
{% endif %}
