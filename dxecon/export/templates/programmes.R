
# Screening programmes ----
# A slot is a Markov state, or one cycle of a tunnel. What differs by a person's z holds the n draws
# at each point of z in turn.

# With no more rounds, what one person in each slot is worth from the start of each cycle on. In each
# of the steps, the chances are those of going from one slot to another.
natural_history <- function(steps, from, to) {
  cycle <- vapply(steps, function(step) step$cycle[1], 0)
  nothing <- as.list(numeric(max(from, to)))
  worth <- list(cost = nothing, qalys = nothing)
  by_cycle <- list()
  for (at in rev(seq_along(steps))) {
    for (measure in names(worth)) {
      earlier <- steps[[at]][[measure]]
      for (move in seq_along(from)) {
        later <- steps[[at]]$chances[[move]] * worth[[measure]][[to[move]]]
        earlier[[from[move]]] <- earlier[[from[move]]] + later
      }
      worth[[measure]] <- earlier
    }
    by_cycle[[max(cycle[at], 1, na.rm = TRUE)]] <- worth
  }
  list(steps = steps, from = from, to = to, cycle = cycle, worth = by_cycle, nothing = nothing)
}

# People from the start of one cycle to the start of another, in the slots that are followed.
carried <- function(people, history, followed, begin, end) {
  moves <- which(history$from %in% followed & history$to %in% followed)
  for (step in history$steps[history$cycle >= begin & history$cycle < end]) {
    after <- history$nothing
    for (move in moves) {
      to <- history$to[move]
      after[[to]] <- after[[to]] + people[[history$from[move]]] * step$chances[[move]]
    }
    people <- after
  }
  people
}

# The cycles at which a track can have a round, and the least number of cycles since the last.
schedule_of <- function(track, start_age, cycle_years, cycles) {
  in_cycles <- function(years, least = 0) {
    count <- years / cycle_years[1]
    if (abs(count - round(count)) > 1e-6 || round(count) < least) {
      stop("A round must fall on the start of a cycle. Correct the ages of the tracks, start_age or ",
        "cycle_years.", call. = FALSE)
    }
    round(count)
  }
  cycle_at <- function(age) {
    count <- (age[1] - start_age[1]) / cycle_years[1]
    if (count <= -1e-6) 0 else if (count >= cycles) cycles + 1 else in_cycles(age[1] - start_age[1]) + 1
  }
  all <- seq_len(cycles)
  if (is.null(track$every)) return(list(allowed = all[all %in% sapply(track$ages, cycle_at)], every = 1))
  allowed <- all[all >= cycle_at(track$from) & all <= cycle_at(track$to)]
  list(allowed = allowed, every = in_cycles(track$every[1], least = 1))
}

# Discounted cost and QALYs, for one person who starts in each true state: those of the natural
# history, plus the amounts of each round, plus what each move gains. An exit of a round has the slot
# to which it moves people, and their next track. Those are 0 to stay put, and to leave the programme.
follow_programme <- function(history, starts, followed, true_state, weights, tracks = list(),
                             discount, start_age, cycle_years, n) {
  by_start <- function(values, size) unlist(lapply(values, rep_len, size), use.names = FALSE)
  totals <- lapply(history$worth[[1]], function(worth) by_start(worth[starts], n))
  if (length(tracks) == 0 || anyNA(history$cycle)) return(totals)
  cycles <- max(history$cycle)
  schedules <- lapply(tracks, schedule_of, start_age, cycle_years, cycles)
  due <- matrix(list(), cycles, length(tracks))  # the people in each slot, by cycle and track
  book <- function(people, track, now, earliest) {
    then <- Find(function(cycle) cycle >= earliest, schedules[[track]]$allowed)
    if (is.null(then)) return()
    people <- carried(people, history, followed, now, then)
    due[[then, track]] <<- if (is.null(due[[then, track]])) people else Map(`+`, due[[then, track]], people)
  }

  # People hold the draws at each point, for those who started in each true state in turn.
  size <- max(n, lengths(weights))
  people <- history$nothing
  people[starts] <- lapply(seq_along(starts), function(start) {
    by_start(Map(`*`, weights, seq_along(starts) == start), size)
  })
  book(people, 1, now = 1, earliest = 1)
  added <- list(cost = 0, qalys = 0)
  for (cycle in seq_len(cycles)) for (track in which(lengths(due[cycle, ]) > 0)) {
    people <- due[[cycle, track]]
    due[cycle, track] <- list(NULL)
    round <- tracks[[track]]$round
    if (is.function(round)) round <- round(cycle)
    onward <- vector("list", length(tracks))
    onward[[track]] <- replace(people, true_state > 0, 0)  # the others miss the round
    for (slot in followed[true_state[followed] > 0]) {
      own <- round[[true_state[slot]]]
      for (measure in names(added)) {
        worth <- history$worth[[cycle]][[measure]]
        amount <- own[[measure]] * (1 + discount[[measure]])^(-(cycle - 1) * cycle_years)
        for (exit in Filter(function(exit) exit$move > 0, own$exits)) {
          amount <- amount + exit$chance * (worth[[exit$move]] - worth[[slot]])
        }
        added[[measure]] <- added[[measure]] + people[[slot]] * amount
      }
      for (exit in Filter(function(exit) exit$track > 0, own$exits)) {
        to <- if (exit$move > 0) exit$move else slot
        if (is.null(onward[[exit$track]])) onward[[exit$track]] <- history$nothing
        onward[[exit$track]][[to]] <- onward[[exit$track]][[to]] + people[[slot]] * exit$chance
      }
    }
    for (onto in which(lengths(onward) > 0)) {
      book(onward[[onto]], onto, now = cycle, earliest = cycle + schedules[[onto]]$every)
    }
  }
  over_z <- function(values) rowSums(matrix(values, n))
  Map(function(total, own) total + c(apply(matrix(own, size, length(starts)), 2, over_z)), totals, added)
}
