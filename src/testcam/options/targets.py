"""The registry of targets, which are the kinds of screen that can be recorded."""

#: Maps each `--target` to the import path of the `Provider` that supplies its screens.
PROVIDERS_BY_TARGET = {
    "x11": "testcam.session.screens.displays:Displays",
    "android": "testcam.session.screens.devices:Android",
    "ios": "testcam.session.screens.devices:Simulators",
    "macos": "testcam.session.screens.devices:Desktop",
}
