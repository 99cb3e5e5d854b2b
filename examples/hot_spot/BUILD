# Built as a distribution would build it: optimized, and without frame pointers.
cc_binary(
    name = "hot_spot",
    srcs = ["hot_spot.cc"],
    copts = ["-fomit-frame-pointer"],
)
