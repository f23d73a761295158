# Every GPU, or two processes where there is none.
devices: -1
