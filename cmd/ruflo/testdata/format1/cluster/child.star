step("greet", shell('echo greet >>"$TRACE"; echo hello'))
