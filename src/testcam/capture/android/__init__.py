"""Android emulators and devices, through adb."""
