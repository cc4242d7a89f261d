"""Shows a window for one second, for `testcam doctor` to record."""

import time

from Xlib import display

if __name__ == "__main__":
    server = display.Display()
    screen = server.screen()
    screen.root.create_window(
        0, 0, 320, 200, 0, screen.root_depth, background_pixel=screen.white_pixel
    ).map()
    server.sync()
    time.sleep(1)
