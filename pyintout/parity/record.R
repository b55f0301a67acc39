# Record calls to AIDA, DMwR, dist, hclust, daisy and diana for `pyintout verify`.
# This file needs only base R.
#
# An unedited script:
#   Rscript record.R analysis.R run.rds [arguments of the script]
#
# One call:
#   source("record.R")
#   fit <- record(IMCD(x, cutoff = "adjbox"), "fit.rds")

(function(is_main, source_environment) {
  # The script may redefine any global name, so these functions see only base R.
  scope <- environment()
  parent.env(scope) <- baseenv()

  FORMAT_VERSION <- 1L
  RECORDED_FUNCTIONS <- list(
    AIDA = c(
      "intData", "micro2intData", "get_latent_var", "get_latent_param", "int_mean", "int_mean_z",
      "int_cov", "int_cov_z", "int_cor", "Mallows_dist", "IMah_dist", "IMah_dist_pairs", "IMCD",
      "farness", "int_outliers", "int_Shapley", "int_Shapley_decomp", "int_Shapley_interaction"
    ),
    DMwR = c("outliers.ranking", "lofactor"),
    DMwR2 = c("outliers.ranking", "lofactor"),
    cluster = c("daisy", "diana"),
    stats = c("dist", "hclust")
  )
  # The recording names the other functions of these packages that the script calls.
  AUDITED_PACKAGES <- c("AIDA", "DMwR", "DMwR2")
  VERSIONED_PACKAGES <- c(AUDITED_PACKAGES, "cluster", "kde1d", "cellWise", "robustbase")
  PURE_FUNCTIONS <- c("c", "list", "rep", "(", "+", "-", "*", "/", "^", ":")

  # Observing a call --------------------------------------------------------------------------

  get_random_state <- function() globalenv()[[".Random.seed"]]

  set_random_state <- function(state) {
    if (is.null(state)) rm(".Random.seed", envir = globalenv())
    else assign(".Random.seed", state, envir = globalenv())
  }

  # Return `fun` with a prologue that observes each call for which `start` returns an observer.
  # A wrapper would add a frame, which changes match.call(), error messages and tracebacks.
  # `observer` names the variable that holds it; record() may run inside a recorded script.
  instrument_function <- function(fun, observer, start) {
    body(fun) <- bquote({
      if (!is.null(.(observer) <- .(start)(environment(), parent.frame(), sys.nframe()))) {
        on.exit(.(observer)$finish(returnValue(.(observer))), add = TRUE, after = FALSE)
        # This is withCallingHandlers() without its frame.
        .Internal(.addCondHands("condition", list(.(observer)$handle), environment(), NULL, TRUE))
      }
      .(body(fun))
    })
    fun
  }

  # Observe the call that runs in `frame`, and pass its description to `save_call` when it ends.
  # Arguments stay lazy: forcing them early would reorder their random draws.
  create_observer <- function(fun, frame, caller, original_call, save_call, seed = NULL) {
    observer <- environment()
    argument_names <- as.character(names(match.call(fun, original_call, envir = caller))[-1])
    # This copies promises without forcing them, which no exported function does.
    promises <- new.env()
    .Internal(importIntoEnv(promises, argument_names, frame, argument_names))
    arguments <- list()
    pending_count <- 0
    condition <- NULL

    if (!is.null(seed)) for (name in argument_names) promises[[name]]
    outer_state <- get_random_state()
    # With no state yet, R seeds from the clock at the first draw. Doing so now makes it known.
    if (!is.null(seed) || is.null(outer_state)) set.seed(seed)
    initial_state <- random_state <- get_random_state()
    has_drawn <- FALSE

    begin_argument <- function() {
      pending_count <<- pending_count + 1
      has_drawn <<- has_drawn || !identical(get_random_state(), random_state)
    }
    end_argument <- function(name) {
      pending_count <<- pending_count - 1
      arguments[name] <<- list(promises[[name]])
      if (!has_drawn) random_state <<- get_random_state()
      promises[[name]]
    }
    for (name in argument_names) {
      # Rebinding would change what missing() says of an argument that the caller did not receive.
      test <- call("missing", as.name(name))
      if (eval(test, frame) && any(grepl(deparse(test), deparse(fun), fixed = TRUE))) next
      observed <- bquote({
        begin_argument()
        promises[[.(name)]]
        end_argument(.(name))
      })
      do.call(delayedAssign, list(name, observed, observer, frame))
    }

    handle <- function(signaled) condition <<- signaled
    finish <- function(value) {
      has_drawn <- has_drawn || !identical(get_random_state(), random_state)
      is_unused <- is.null(outer_state) && identical(get_random_state(), initial_state)
      if (!is.null(seed) || is_unused) set_random_state(outer_state)
      # An argument failed, so the function never received it.
      if (pending_count > 0) return()
      for (name in setdiff(argument_names, names(arguments))) {
        if (is_pure(do.call(substitute, list(as.name(name), promises)), caller)) {
          arguments[name] <- list(tryCatch(promises[[name]], error = function(error) NULL))
        } else if (identical(value, observer)) {
          # The function might have used it, so the call cannot be replayed without it.
          arguments[[name]] <- quote(code)
        }
      }
      outcome <- if (!identical(value, observer)) list(value = value) else list(
        error = paste(c(condition$message, "interrupted")[[1]], collapse = " "),
        is_interrupted = !inherits(condition, "error")
      )
      arguments <- arguments[intersect(argument_names, names(arguments))]
      inputs <- list(args = arguments, random_state = random_state, has_drawn = has_drawn)
      save_call(c(inputs, outcome))
    }
    observer
  }

  # Whether an argument that was not observed can be evaluated with no side effect.
  is_pure <- function(code, scope) {
    if (is.call(code)) {
      is_allowed <- is.name(code[[1]]) && as.character(code[[1]]) %in% PURE_FUNCTIONS
      return(is_allowed && all(vapply(as.list(code)[-1], is_pure, NA, scope)))
    }
    if (!is.name(code) || identical(scope, globalenv())) return(TRUE)
    if (identical(scope, emptyenv()) || !nzchar(as.character(code))) return(FALSE)
    is_local <- exists(as.character(code), scope, inherits = FALSE)
    if (!is_local) return(is_pure(code, parent.env(scope)))
    # A local variable may be a promise, whose code substitute() returns.
    code <- do.call(substitute, list(code, scope))
    !is.name(code) && is_pure(code, emptyenv())
  }

  # Drop a ranking's distances, and the calls, in which do.call() inlines whole arguments.
  strip_value <- function(value) {
    if (inherits(value, "dist")) attr(value, "call") <- NULL
    if (inherits(value, c("hclust", "diana"))) value[c("call", "diss", "data")] <- NULL
    if (is.list(value) && all(c("prob.outliers", "hie") %in% names(value))) {
      value$dist <- NULL
      value$rank.outliers <- unname(value$rank.outliers)
      value$hie <- strip_value(value$hie)
    }
    # Serializing code would store its whole environment.
    if (is.function(value) || is.environment(value)) quote(code) else value
  }

  list_versions <- function() {
    packages <- VERSIONED_PACKAGES[VERSIONED_PACKAGES %in% loadedNamespaces()]
    c(R = format(getRversion()), vapply(packages, getNamespaceVersion, ""))
  }

  # One call ----------------------------------------------------------------------------------

  # Run `call`, save it in `file`, and return its value. With `seed`, the call runs after
  # set.seed(seed), and the caller's random stream is then restored.
  record <- function(call, file, seed = NULL) {
    call <- substitute(call)
    if (!is.call(call)) stop("`call` must be a function call, such as IMCD(x)")
    caller <- parent.frame()
    fun <- eval(call[[1]], caller)
    name <- get_function_name(call[[1]])
    force(file)
    force(seed)
    save_call <- function(description) {
      if (is.null(description$error)) description["value"] <- list(strip_value(description$value))
      description$args <- lapply(description$args, strip_value)
      header <- list(version = FORMAT_VERSION, fun = name, seed = seed)
      system <- list(versions = list_versions(), platform = R.version$platform)
      saveRDS(c(header, description, system), file)
    }
    if (!name %in% unlist(RECORDED_FUNCTIONS)) {
      # The accessors, head, tail and rbind are generic, draw nothing and force every argument.
      arguments <- eval(as.call(c(list, as.list(call)[-1])), caller)
      value <- do.call(fun, arguments, quote = TRUE, envir = caller)
      save_call(list(args = arguments, value = value))
      return(if (is.null(seed)) value else invisible(value))
    }
    instrumented <- instrument_function(fun, quote(.record), function(frame, caller, frame_number) {
      create_observer(fun, frame, caller, sys.call(frame_number), save_call, seed)
    })
    # Shadow the function's name for its first lookup only, so the call keeps its own text.
    scope <- new.env(parent = caller)
    is_qualified <- is.call(call[[1]])
    shadowed_name <- as.character(if (is_qualified) call[[1]][[1]] else call[[1]])
    delayedAssign(shadowed_name, assign.env = scope, {
      rm(list = shadowed_name, envir = scope)
      if (is_qualified) function(...) instrumented else instrumented
    })
    if (is.null(seed)) eval(call, scope) else invisible(eval(call, scope))
  }

  # Return "IMCD" for IMCD, "IMCD" and AIDA::IMCD, and "" for any other expression.
  get_function_name <- function(code) {
    is_qualified <- is.call(code) && get_function_name(code[[1]]) %in% c("::", ":::")
    if (is_qualified) code <- code[[3]]
    if (is.name(code) || (is.character(code) && length(code) == 1)) as.character(code) else ""
  }

  # The script's process ----------------------------------------------------------------------

  format_call <- function(call) {
    if (is.function(call[[1]])) call[[1]] <- quote(FUN)
    deparse(call, width.cutoff = 500L, nlines = 1L)
  }

  # Return a key that equal raw vectors share. A long vector is sampled.
  compute_checksum <- function(bytes) {
    size <- length(bytes)
    if (size > 2^20) bytes <- bytes[seq(1, size, length.out = 2^20)]
    words <- readBin(bytes, "integer", length(bytes) %/% 4)
    sprintf("%.0f %a", size, sum(words * sqrt(seq_along(words)), na.rm = TRUE))
  }

  is_script_scope <- function(scope) !isNamespace(topenv(scope, NULL))

  # Whether the script made the call in frame `frame_number`: directly, or by passing the function
  # to another one, such as lapply().
  is_script_call <- function(name, fun, caller, frame_number) {
    if (is_script_scope(caller)) return(TRUE)
    if (get_function_name(sys.call(frame_number)[[1]]) == name) return(FALSE)
    # Base R only calls what it is given, so look through its frames.
    parents <- sys.parents()
    number <- parents[frame_number]
    is_base_frame <- function(number) isBaseNamespace(topenv(sys.frame(number), NULL))
    while (number > 0 && is_base_frame(number) && parents[number] < number) {
      number <- parents[number]
    }
    if (is_script_scope(sys.frame(number))) return(TRUE)
    for (number in list_script_frames(frame_number)) {
      for (passed in vapply(as.list(sys.call(number)), get_function_name, "")) {
        is_alias <- nzchar(passed) && identical(globalenv()[[passed]], fun)
        if (passed == name || is_alias) return(TRUE)
      }
    }
    FALSE
  }

  # Return the frames up to `frame_number` that the script's code opened, innermost first.
  list_script_frames <- function(frame_number) {
    parents <- sys.parents()[seq_len(frame_number)]
    rev(which(vapply(parents, function(parent) is_script_scope(sys.frame(parent)), NA)))
  }

  # Append each call to a file in `spool_directory` as it ends. That keeps the calls of a process
  # that crashes, and those of processes that mclapply() forks.
  start_recording <- function(spool_directory) {
    statement_index <- 1L
    addTaskCallback(function(...) {
      statement_index <<- statement_index + 1L
      TRUE
    })

    append_entry <- function(entry) {
      connection <- file(file.path(spool_directory, paste0("calls-", Sys.getpid())), "ab")
      on.exit(close(connection))
      serialize(entry, connection, xdr = FALSE)
    }

    # Under options(error = ...), Rscript continues after an uncaught error, and exits with status 0.
    if (getRversion() >= "4.0") globalCallingHandlers(error = function(error) {
      # message(error) and warning(error) signal the condition too, but do not end the statement.
      is_logged <- !is.null(findRestart("muffleMessage")) || !is.null(findRestart("muffleWarning"))
      if (!is.null(getOption("error")) && !is_logged) {
        append_entry(list(failure = paste("had the uncaught error:", conditionMessage(error))))
      }
    })

    # Write each distinct object once, to a file of its own, and return that file's path.
    paths_by_checksum <- new.env()
    store_object <- function(object) {
      if (is.null(object)) return(NA_character_)
      # Version 2 expands compact representations, so equal objects have equal bytes.
      bytes <- serialize(strip_value(object), NULL, xdr = FALSE, version = 2)
      checksum <- compute_checksum(bytes)
      for (path in paths_by_checksum[[checksum]]) {
        if (identical(readBin(path, "raw", length(bytes)), bytes)) return(path)
      }
      path <- tempfile("object-", spool_directory)
      writeBin(bytes, path)
      paths_by_checksum[[checksum]] <- c(paths_by_checksum[[checksum]], path)
      path
    }

    instrument_binding <- function(name, namespace, is_recorded) {
      original <- namespace[[name]]
      force(is_recorded)
      is_listed <- FALSE
      start <- function(frame, caller, frame_number) {
        if (is_listed || !is_script_call(name, instrumented, caller, frame_number)) return(NULL)
        if (!is_recorded) {
          is_listed <<- TRUE
          append_entry(list(unchecked_function = name))
          return(NULL)
        }
        frames <- list_script_frames(frame_number)
        stack <- vapply(frames, function(number) format_call(sys.call(number)), "")
        callers <- vapply(sys.parents()[frames], function(parent) {
          if (parent == 0) NA_character_ else get_function_name(sys.call(parent)[[1]])
        }, "")
        create_observer(original, frame, caller, sys.call(frame_number), function(call) {
          call$args <- vapply(call$args, store_object, "")
          call$value <- store_object(call$value)
          call$random_state <- store_object(call$random_state)
          location <- list(stack = stack, callers = callers, statement_index = statement_index)
          append_entry(c(call, list(fun = name, location = location, time = unclass(Sys.time()))))
        })
      }
      instrumented <- instrument_function(original, quote(.recording), start)
      unlockBinding(name, namespace)
      assign(name, instrumented, namespace)
      lockBinding(name, namespace)
    }

    for (package in union(names(RECORDED_FUNCTIONS), VERSIONED_PACKAGES)) {
      setHook(packageEvent(package, "onLoad"), function(package, path) {
        namespace <- asNamespace(package)
        recorded_names <- RECORDED_FUNCTIONS[[package]]
        exported_names <- if (package %in% AUDITED_PACKAGES) getNamespaceExports(namespace)
        for (name in intersect(c(recorded_names, exported_names), names(namespace))) {
          # An S4 generic, such as an accessor, would lose its class with its body.
          is_plain <- typeof(namespace[[name]]) == "closure" && !isS4(namespace[[name]])
          if (is_plain) instrument_binding(name, namespace, name %in% recorded_names)
        }
        append_entry(list(versions = list_versions()))
      })
    }
  }

  # The launcher ------------------------------------------------------------------------------

  # Run the script in its own Rscript process, write the recording, and return the exit status.
  record_script <- function(script, output, script_arguments) {
    if (!file.exists(script) || dir.exists(script)) stop("script '", script, "' is not a file")
    if (!grepl("[.]rds$", output, ignore.case = TRUE)) {
      stop("output '", output, "' must end in .rds")
    }
    temporary_path <- tempfile(".pyintout-", dirname(output))
    if (dir.exists(output) || !file.create(temporary_path, showWarnings = FALSE)) {
      stop("cannot write output '", output, "': it is not a writable file path")
    }
    unlink(temporary_path)
    on.exit(unlink(temporary_path))
    header <- list(
      version = FORMAT_VERSION, platform = R.version$platform, script = basename(script),
      script_sha256 = compute_sha256(readBin(script, "raw", file.size(script))),
      script_arguments = script_arguments,
      time = format(Sys.time(), "%Y-%m-%d %H:%M:%S UTC", tz = "UTC")
    )
    find_line <- index_script_lines(script)

    spool_directory <- tempfile("spool")
    dir.create(spool_directory)
    # Rscript writes a space in the path as ~+~.
    recorder <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)[[1]])
    recorder <- normalizePath(gsub("~+~", " ", recorder, fixed = TRUE))
    restore_user_profile()
    # R sources the file named by R_TESTS at startup, so the script itself runs as it always does.
    Sys.setenv(R_TESTS = recorder, PYINTOUT_SPOOL_DIRECTORY = spool_directory)
    status <- system2(file.path(R.home("bin"), "Rscript"), shQuote(c(script, script_arguments)))

    spool_paths <- list.files(spool_directory, "^calls-", full.names = TRUE)
    entries <- do.call(c, lapply(spool_paths, read_spool))
    saveRDS(c(header, list(exit_status = status), build_tables(entries, find_line)), temporary_path)
    if (!file.rename(temporary_path, output)) stop("cannot write output '", output, "'")
    status
  }

  # `pyintout record` disables the user's profile for the launcher, so that it runs only once.
  restore_user_profile <- function() {
    profile <- Sys.getenv("PYINTOUT_USER_PROFILE", NA)
    Sys.unsetenv("PYINTOUT_USER_PROFILE")
    if (identical(profile, "<unset>")) Sys.unsetenv("R_PROFILE_USER")
    else if (!is.na(profile)) Sys.setenv(R_PROFILE_USER = profile)
  }

  # Return the entries of a spool file, with a failure in place of a truncated last one.
  read_spool <- function(path) {
    connection <- file(path, "rb")
    on.exit(close(connection))
    entries <- list()
    size <- file.size(path)
    failure <- tryCatch(
      while (seek(connection) < size) entries[[length(entries) + 1]] <- unserialize(connection),
      error = function(error) list(list(failure = "had a process that ended while saving a call"))
    )
    c(entries, failure)
  }

  # Return the recording's tables, which refer to `objects` by index.
  build_tables <- function(entries, find_line) {
    collect_values <- function(member) unlist(lapply(entries, `[[`, member))
    get_column <- function(rows, member, default) {
      vapply(rows, function(row) c(row[[member]], default)[[1]], default)
    }
    calls <- Filter(function(entry) !is.null(entry[["fun"]]), entries)
    calls <- calls[order(get_column(calls, "time", 0))]
    arguments <- lapply(calls, `[[`, "args")
    values <- get_column(calls, "value", NA_character_)
    random_states <- get_column(calls, "random_state", NA_character_)
    paths <- setdiff(c(unlist(arguments), values, random_states), NA)
    versions <- c(list_versions(), collect_values("versions"))
    list(
      versions = versions[!duplicated(names(versions))],
      failure = collect_values("failure")[1],
      unchecked_functions = as.character(unique(collect_values("unchecked_function"))),
      calls = list(
        fun = get_column(calls, "fun", ""),
        code = vapply(calls, function(call) substr(call$location$stack[1], 1, 200), ""),
        line = vapply(calls, function(call) find_line(call$location), 0L),
        value = match(values, paths),
        error = get_column(calls, "error", NA_character_),
        is_interrupted = get_column(calls, "is_interrupted", FALSE),
        random_state = match(random_states, paths),
        has_drawn = get_column(calls, "has_drawn", FALSE)
      ),
      arguments = list(
        call = rep(seq_along(calls), lengths(arguments)),
        name = as.character(unlist(lapply(arguments, names))),
        value = match(unlist(arguments), paths)
      ),
      objects = lapply(paths, function(path) unserialize(readBin(path, "raw", file.size(path))))
    )
  }

  # Return a function that finds the line of the innermost statement on a call's stack. Calls are
  # matched by text, because running with keep.source = TRUE would change the script's output.
  index_script_lines <- function(script) {
    statements <- tryCatch(
      suppressWarnings(parse(script, keep.source = TRUE)),
      error = function(error) NULL
    )
    statement_lines <- vapply(attr(statements, "srcref"), `[[`, 0L, 1)
    sites <- new.env()
    add_sites <- function(code, line, statement_index, function_name) {
      head <- get_function_name(code[[1]])
      assigns_call <- head %in% c("<-", "=") && is.call(code[[3]])
      if (assigns_call && identical(code[[3]][[1]], quote(`function`))) {
        function_name <- get_function_name(code[[2]])
      }
      key <- substr(format_call(code), 1, 200)
      site <- list(line = line, statement_index = statement_index, function_name = function_name)
      sites[[key]] <- c(sites[[key]], list(site))
      for (index in which(vapply(as.list(code), is.call, NA))) {
        if (head == "{") line <- attr(code, "srcref")[[index]][[1]]
        add_sites(code[[index]], line, statement_index, function_name)
      }
    }
    for (index in which(vapply(statements, is.call, NA))) {
      # A formula with thousands of terms exceeds R's recursion limit.
      tryCatch(add_sites(statements[[index]], statement_lines[index], index, NA), error = identity)
    }
    function(location) {
      for (depth in seq_along(location$stack)) {
        candidates <- sites[[substr(location$stack[depth], 1, 200)]]
        caller <- location$callers[depth]
        is_match <- vapply(candidates, function(site) {
          if (is.na(site$function_name)) site$statement_index == location$statement_index
          else !is.na(caller) && (length(candidates) == 1 || site$function_name == caller)
        }, NA)
        lines <- unique(vapply(candidates[is_match], `[[`, 0L, "line"))
        if (length(lines) == 1) return(lines)
      }
      statement_lines[location$statement_index]
    }
  }

  # FIPS 180-4, on words held as doubles. Base R has no SHA-256 before 4.5.
  compute_sha256 <- function(bytes) {
    powers <- 2^(31:0)
    to_bits <- function(word) word %/% powers %% 2
    rotate <- function(bits, count) bits[(0:31 - count) %% 32 + 1]
    mix <- function(word, first, second, third, is_shift = FALSE) {
      bits <- to_bits(word)
      last <- rotate(bits, third) * (!is_shift | 0:31 >= third)
      sum((rotate(bits, first) + rotate(bits, second) + last) %% 2 * powers)
    }
    primes <- Filter(function(number) sum(number %% 1:number == 0) == 2, 2:311)
    constants <- floor(primes^(1 / 3) %% 1 * 2^32)
    digest <- floor(sqrt(primes[1:8]) %% 1 * 2^32)
    size <- length(bytes)
    padded <- c(as.integer(bytes), 128, rep(0, (55 - size) %% 64), (8 * size) %/% 256^(7:0) %% 256)
    blocks <- matrix(colSums(matrix(padded, 4) * 256^(3:0)), 16)
    for (block in seq_len(ncol(blocks))) {
      w <- blocks[, block]
      for (i in 17:64) {
        mixed <- mix(w[i - 15], 7, 18, 3, TRUE) + mix(w[i - 2], 17, 19, 10, TRUE)
        w[i] <- (w[i - 16] + w[i - 7] + mixed) %% 2^32
      }
      s <- digest
      for (i in 1:64) {
        selector <- to_bits(s[5])
        choice <- sum((selector * to_bits(s[6]) + (1 - selector) * to_bits(s[7])) * powers)
        majority <- sum(powers[to_bits(s[1]) + to_bits(s[2]) + to_bits(s[3]) >= 2])
        term <- s[8] + mix(s[5], 6, 11, 25) + choice + constants[i] + w[i]
        s <- c(term + mix(s[1], 2, 13, 22) + majority, s[1:3], s[4] + term, s[5:7]) %% 2^32
      }
      digest <- (digest + s) %% 2^32
    }
    paste(sprintf("%04x%04x", digest %/% 2^16, digest %% 2^16), collapse = "")
  }

  # Entry points ------------------------------------------------------------------------------

  spool_directory <- Sys.getenv("PYINTOUT_SPOOL_DIRECTORY")
  if (nzchar(spool_directory)) {
    Sys.unsetenv(c("R_TESTS", "PYINTOUT_SPOOL_DIRECTORY"))
    start_recording(spool_directory)
  } else if (is_main) {
    arguments <- commandArgs(trailingOnly = TRUE)
    quit(save = "no", status = tryCatch({
      if (length(arguments) < 2) stop("usage: Rscript record.R SCRIPT.R FILE.rds [ARGUMENT ...]")
      record_script(arguments[[1]], arguments[[2]], arguments[-(1:2)])
    }, error = function(error) {
      message("error: ", conditionMessage(error))
      2
    }))
  } else {
    assign("record", record, source_environment)
  }
  invisible()
})(is_main = sys.nframe() == 0 && any(startsWith(commandArgs(), "--file=")), environment())
