"""A fake Android device on loopback, for the real adb client and server.

Its screen is a solid color with optional patches, sent as real H.264. Its behavior at each API
level follows AOSP's sources. `adb shell fake NAME ARGUMENTS` calls its method `do_NAME`.
"""

import contextlib
import itertools
import queue
import re
import socket
import struct
import threading
import time
from fractions import Fraction

import av
from drawn_text import SECRET_COLOR, draw_text
from PIL import Image, ImageDraw
from support import COLORS

MESSAGE_HEADER = struct.Struct("<4sIIIII")
CLOCK_SKEW_S = 4000.5
INPUT_LOG_PROPERTY = "log.tag.InputDispatcherInboundEvent"
TEST_CLASS = "com.shop.CartTest"


def render_frame(width, height, display_size, color, patches, angle):
    """Return a `width` by `height` frame with the display scaled to fit, centered on black, and
    rotated by `angle` degrees.
    """
    scale = min(width / display_size[0], height / display_size[1])
    image = Image.new("RGB", [int(side * scale) for side in display_size], COLORS[color])
    for name, x, y, w, h in patches:
        if name not in COLORS:
            draw_text(image, (x * scale, y * scale), name, SECRET_COLOR, h * scale)
            continue
        edges = [x * scale, y * scale, (x + w) * scale - 1, (y + h) * scale - 1]
        ImageDraw.Draw(image).rectangle(edges, COLORS[name])
    frame = Image.new("RGB", (width, height))
    frame.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    return frame.rotate(angle)


class FakeDevice:
    def __init__(self, api_level, size=(1080, 2400), port=0):
        self.api_level, self.size = api_level, size
        self.properties = {
            "ro.build.version.sdk": str(api_level),
            "ro.debuggable": "1",
            "sys.boot_completed": "1",
            INPUT_LOG_PROPERTY: "",
        }
        self.color, self.is_keyboard_visible, self.is_secure = "white", False, False
        #: The rotation in quarter turns, and colored boxes in the coordinates of the rotated
        #: display.
        self.rotation, self.patches = 0, []
        self.max_side_pixels, self.time_limit_s = 4096, 180
        self.commands, self.recorders, self.logcat_streams, self.recent_events, self.connections = (
            [],
            {},
            [],
            [],
            [],
        )
        self._pids = itertools.count(4000)
        self._server = socket.create_server(("127.0.0.1", port))
        self.serial = f"127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def close_connections(self):
        for connection in (self._server, *self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept_connections(self):
        with contextlib.suppress(OSError):
            while True:
                self.connections.append(connection := self._server.accept()[0])
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(
                    target=AdbTransport(self, connection).serve_messages, daemon=True
                ).start()

    def run_shell_command(self, line, stream):
        self.commands.append(line)
        arguments = line.split()
        if "exec screenrecord" in line:
            return self._run_screenrecord(line, stream)
        if "logcat" in line:
            self.logcat_streams.append((stream, line))
            return stream.closed.wait()
        if arguments[0] == "fake":
            return getattr(self, f"do_{arguments[1]}")(*arguments[2:])
        if arguments[0] == "setprop":
            self.properties[arguments[1]] = arguments[2].strip("'")
        elif arguments[:2] == ["kill", "-INT"] and int(arguments[2]) in self.recorders:
            self.recorders[int(arguments[2])].put(None)
        return stream.write_output(self._get_command_output(line, arguments))

    @property
    def _rotated_size(self):
        return self.size[:: -1 if self.rotation % 2 else 1]

    def _get_command_output(self, line, arguments):
        width, height = self._rotated_size
        if arguments[0] == "getprop":
            return self.properties.get(arguments[1], "") + "\n"
        if "screenrecord --help" in line:
            return "--time-limit TIME\n" + "    Set to 0 to remove the time limit.\n" * (
                self.api_level >= 34
            )
        if "EPOCHREALTIME" in line:
            return f"{time.time() + CLOCK_SKEW_S:.6f}\n"
        if line == "dumpsys input":
            events = [
                f"    {text}, age={(time.time() - event_t) * 1000:.0f}ms\n"
                for event_t, text in self.recent_events[-10:]
            ]
            return f"  RecentQueue: length={len(events)}\n{''.join(events)}  PendingEvent: <none>\n"
        if "dumpsys window" in line:
            return f"""  Window #0 Window{{a1 u0 InputMethod}}:
    touchable region=SkRegion((0,{height * 5 // 8},{width},{height}))
    isVisible={str(self.is_keyboard_visible).lower()}
  Window #1 Window{{b2 u0 com.shop/.Main}}:
    mAttrs={{(0,0)(fillxfill) ty=BASE_APPLICATION
      fl=LAYOUT_IN_SCREEN {"SECURE " * self.is_secure}HARDWARE_ACCELERATED}}
    isVisible=true
WINDOW MANAGER DISPLAY CONTENTS (dumpsys window displays)
  Display: mDisplayId=2
    init=720x480 142dpi cur=720x480 app=720x480
  DisplayFrames w=720 h=480 r=0
  Display: mDisplayId=0 (organized)
    init={self.size[0]}x{self.size[1]} 420dpi cur={width}x{height} app={width}x{height}
  DisplayFrames w={width} h={height} r={self.rotation}
"""
        return ""

    def _run_screenrecord(self, line, stream):
        width, height, time_limit_s = map(
            int, re.search(r"--size (\d+)x(\d+) .*--time-limit (\d+)", line).groups()
        )
        stream.write_output(f"{(pid := next(self._pids))}\n", 2)
        if self.api_level < 34 and not 1 <= time_limit_s <= 180:
            return stream.write_output(
                f"Time limit {time_limit_s}s outside acceptable range [1,180]\n", 2
            )
        if not 100_000 <= (bit_rate := int(re.search(r"--bit-rate (\d+)", line)[1])) <= 200_000_000:
            return stream.write_output(f"Bit rate {bit_rate}bps outside acceptable range\n", 2)
        if max(width, height) > self.max_side_pixels:
            return stream.write_output(
                f"ERROR: unable to configure video/avc codec at {width}x{height} (err=-22)\n", 2
            )
        encoder = av.CodecContext.create("libx264", "w")
        encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = (
            width,
            height,
            "yuv420p",
            Fraction(1, 30),
        )
        encoder.options = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": "slices=2"}
        state_queue = self.recorders[pid] = queue.SimpleQueue()
        state_queue.put(self._get_screen_state())
        deadline = time.monotonic() + (self.time_limit_s if time_limit_s else 1e6)
        while time.monotonic() < deadline and not stream.closed.is_set():
            with contextlib.suppress(queue.Empty):
                if not (screen_state := state_queue.get(timeout=0.05)):
                    break
                frame = av.VideoFrame.from_image(
                    render_frame(width, height, *screen_state)
                ).reformat(format="yuv420p")
                stream.write_output(b"".join(map(bytes, encoder.encode(frame))))
        del self.recorders[pid]

    def _get_screen_state(self, angle=0):
        return self._rotated_size, "black" if self.is_secure else self.color, self.patches, angle

    def _send_screen_state(self, screen_state):
        for state_queue in list(self.recorders.values()):
            state_queue.put(screen_state)

    def _write_log_line(self, tag, text):
        for stream, line in self.logcat_streams:
            if f" {tag}:" in line:
                stream.write_output(
                    f"{time.time() + CLOCK_SKEW_S:19.3f}   667  2304 I {tag}: {text}\n"
                )

    def _to_physical_position(self, x, y):
        """Convert `x`, `y` on the rotated display to the touchscreen's unrotated coordinates."""
        width, height = self.size
        return [(x, y), (width - y, x), (width - x, height - y), (y, height - x)][self.rotation]

    def _inject_event(self, logcat_text, dumpsys_text):
        if self.api_level >= 34 and self.properties[INPUT_LOG_PROPERTY] == "DEBUG":
            self._write_log_line(
                "InputDispatcher",
                f"injectInputEvent: targetUid=<not set>, policyFlags=0x8000000, event={logcat_text}",
            )
        self.recent_events.append(
            (time.time(), dumpsys_text if self.api_level >= 30 else "MotionEvent")
        )

    def _inject_motion(self, action, *points):
        logcat_pointers = "".join(
            f"id[{index}]={index}, x[{index}]={x}, y[{index}]={y}, "
            for index, (x, y) in enumerate(points)
        )
        dumpsys_points = (
            [self._to_physical_position(int(x), int(y)) for x, y in points]
            if self.api_level >= 33
            else points
        )
        dumpsys_pointers = ", ".join(
            f"{index}: ({x}.0, {y}.0)" for index, (x, y) in enumerate(dumpsys_points)
        )
        event_time = f"eventTime={time.monotonic_ns()}"
        self._inject_event(
            f"MotionEvent {{ action={action}, {logcat_pointers}{event_time}, source=TOUCHSCREEN, displayId=0 }}",
            f"MotionEvent(deviceId=-1, {event_time}, displayId=0, action={action}, actionButton=0x0, pointers=[{dumpsys_pointers}])",
        )

    def do_set(self, name, value):
        """Set `color` to a name in `COLORS`, or `keyboard` or `secure` to 0 or 1."""
        if name == "color":
            self.color = value
        else:
            attribute = {"keyboard": "is_keyboard_visible", "secure": "is_secure"}[name]
            setattr(self, attribute, value == "1")
        self._send_screen_state(self._get_screen_state())

    def do_draw(self, *patches):
        """Replace the patches. Each is COLOR,X,Y,W,H, and a first field not in `COLORS` is drawn as
        text.
        """
        self.patches = [
            (arguments[0], *map(int, arguments[1:]))
            for arguments in (patch.split(",") for patch in patches)
        ]
        self._send_screen_state(self._get_screen_state())

    def do_rotate(self, rotation, *patches):
        """Play the rotation animation. screenrecord logs the change only after the animation's
        first frame.
        """
        self._send_screen_state(self._get_screen_state(angle=20))
        time.sleep(0.1)
        self._write_log_line(
            "ScreenRecord",
            f"display state changed, now has orientation ROTATION_{int(rotation) * 90}"
            if self.api_level >= 34
            else f"orientation changed, now {rotation}",
        )
        for angle in (40, 60):
            self._send_screen_state(self._get_screen_state(angle))
            time.sleep(0.1)
        self.rotation = int(rotation)
        self.do_draw(*patches)

    def do_resize(self, width, height, *patches):
        """Change the display's size, as a fold or `wm size` does. The video's size does not change."""
        self.size = int(width), int(height)
        self.do_draw(*patches)

    def do_crash_app(self):
        for tag, text in (
            ("AndroidRuntime", "FATAL EXCEPTION: main"),
            ("AndroidRuntime", "Process: com.shop, PID: 4321"),
            ("AndroidRuntime", "java.lang.IllegalStateException: no cart"),
            ("AndroidRuntime", "\tat com.shop.Unstored.pay(Unstored.kt:9)"),
            ("ActivityManager", "ANR in com.shop (com.shop/.Unstored)"),
            ("ActivityManager", "PID: 4322"),
            ("ActivityManager", "Reason: Input dispatching timed out (Unstored, keyCode=8)"),
        ):
            self._write_log_line(tag, text)

    def do_touch(self, x, y):
        """Log a tap from the physical touchscreen. `do_tap` logs an injected one."""
        x, y = self._to_physical_position(int(x), int(y))
        for action in ("DOWN", "UP"):
            self._write_log_line(
                "InputDispatcher", f"notifyMotion - id=8e, displayId=0, action={action}, x"
            )
            self._write_log_line(
                "InputDispatcher", f"  Pointer 0: id=0, toolType=FINGER, x={x:f}, y={y:f}, x"
            )

    def do_tap(self, x, y, color=None):
        self._inject_motion("DOWN", (x, y))
        self._inject_motion("UP", (x, y))
        if color:
            self.do_set("color", color)

    def do_swipe(self):
        for action, y in (("DOWN", 1400), ("MOVE", 1000), ("UP", 600)):
            self._inject_motion(action, (540, y))
            time.sleep(0.05)

    def do_pinch(self):
        start_points, end_points = ((500, 1000), (580, 1100)), ((300, 800), (780, 1300))
        for action, points in (
            ("DOWN", start_points[:1]),
            ("POINTER_DOWN(1)", start_points),
            ("MOVE", end_points),
            ("POINTER_UP(1)", end_points),
            ("UP", end_points[:1]),
        ):
            self._inject_motion(action, *points)
            time.sleep(0.1)

    def do_key(self, name, code):
        event_time = f"eventTime={time.monotonic_ns()}"
        dumpsys_key_code = f"{name}({code})" if self.api_level > 30 else code
        for action in ("DOWN", "UP"):
            self._inject_event(
                f"KeyEvent {{ action={action}, keycode={code}({name}), {event_time}, displayId=-1}}",
                f"KeyEvent({event_time}, displayId=-1, action={action}, keyCode={dumpsys_key_code}, scanCode=0)",
            )

    def do_test(self, event, name=""):
        self._write_log_line(
            "TestRunner", f"{event}: " + (f"{name}({TEST_CLASS})" if name else TEST_CLASS)
        )
        if event == "failed":
            for text in (
                "----- begin exception -----",
                "java.lang.AssertionError: empty",
                "\tat Cart.java:9",
                "----- end exception -----",
            ):
                self._write_log_line("TestRunner", text)

    def do_crash(self):
        self.close_connections()


class AdbStream:
    def __init__(self, transport, local_id, remote_id):
        self._transport, self._ids = transport, (local_id, remote_id)
        #: Without the shell protocol, stdout and stderr share one terminal, and there is no exit
        #: status.
        self._uses_shell_protocol = True
        self.closed, self.ready = threading.Event(), threading.Semaphore()

    def write_output(self, data, packet_type=1):
        data = data.encode() if isinstance(data, str) else data
        for start in range(0, len(data), 32768):
            chunk = data[start : start + 32768]
            if not self.closed.is_set() and self.ready.acquire(timeout=5):
                packet = struct.pack("<BI", packet_type, len(chunk)) + chunk
                self._transport.send(
                    b"WRTE",
                    *self._ids,
                    packet if self._uses_shell_protocol else chunk.replace(b"\n", b"\r\n"),
                )

    def run(self, device, service):
        self._uses_shell_protocol = service.startswith("shell,v2")
        device.run_shell_command(service.partition(":")[2], self)
        if self._uses_shell_protocol:
            self.write_output(b"\0", 3)
        self.ready.acquire(timeout=1)
        self._transport.send(b"CLSE", *self._ids)


class AdbTransport:
    def __init__(self, device, connection):
        self._device, self._connection, self._lock = device, connection, threading.Lock()

    def send(self, command, arg0, arg1, data=b""):
        magic = int.from_bytes(command, "little") ^ 0xFFFFFFFF
        with self._lock, contextlib.suppress(OSError):
            self._connection.sendall(
                MESSAGE_HEADER.pack(command, arg0, arg1, len(data), 0, magic) + data
            )

    def serve_messages(self):
        streams, reader = {}, self._connection.makefile("rb")
        with contextlib.suppress(OSError, struct.error):
            while True:
                command, remote_id, local_id, length, _, _ = MESSAGE_HEADER.unpack(
                    reader.read(MESSAGE_HEADER.size)
                )
                data = reader.read(length)
                if command == b"CNXN":
                    self.send(
                        b"CNXN",
                        0x01000001,
                        1 << 20,
                        b"device::ro.product.model=Fake;"
                        + b"features=shell_v2,cmd" * (self._device.api_level >= 24),
                    )
                elif command == b"OPEN":
                    local_id = len(streams) + 1
                    stream = streams[local_id] = AdbStream(self, local_id, remote_id)
                    self.send(b"OKAY", local_id, remote_id)
                    threading.Thread(
                        target=stream.run,
                        args=(self._device, data.rstrip(b"\0").decode()),
                        daemon=True,
                    ).start()
                elif command == b"WRTE":
                    self.send(b"OKAY", local_id, remote_id)
                elif command == b"OKAY" and local_id in streams:
                    streams[local_id].ready.release()
                elif local_id in streams:
                    streams[local_id].closed.set()
        for stream in streams.values():
            stream.closed.set()
