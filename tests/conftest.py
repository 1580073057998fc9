import signal

# A shell starts a background job with Ctrl-C ignored, which children inherit.
# The tests that interrupt a call would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)
