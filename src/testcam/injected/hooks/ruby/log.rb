# Appends the hooks' log records to the file that TESTCAM_LOG names, one JSON line for each.
#
# Nothing here raises. A message must never contain typed text or the value of an environment
# variable.
require_relative 'json_line'

module Testcam
  class Logger
    MAX_MESSAGE_LENGTH = 8000
    # Read at load, since suites stub the environment, the clock and the file system.
    LOG_PATH = ENV['TESTCAM_LOG']
    IS_DEBUG_ENABLED = ENV['TESTCAM_DEBUG'] == '1'
    OPEN_FILE = File.method(:open)
    # Without File::CREAT, so that the log is never created.
    OPEN_FLAGS = File::WRONLY | File::APPEND
    CLOCK_GETTIME = Process.method(:clock_gettime)

    def initialize(module_name)
      @name = "hooks.ruby.#{module_name}"
    end

    # Logs an expected condition.
    def log_debug(message, error = nil)
      write_record('DEBUG', message, error) if IS_DEBUG_ENABLED
    end

    # Logs a loss of data whose cause is outside testcam.
    def log_warning(message, error = nil)
      write_record('WARNING', message, error)
    end

    # Runs the block. An exception is logged as a bug in testcam, under `action`, and not raised.
    def suppress_errors(action)
      yield
    rescue StandardError, ScriptError => e
      write_record('ERROR', "#{action} failed", e)
    end

    private

    def write_record(level, message, error)
      return unless LOG_PATH

      text = [message, *(format_error(error) if error)].map { |line| JsonLine.to_utf8(line) }.join("\n")
      record = { time: CLOCK_GETTIME.call(Process::CLOCK_REALTIME), pid: $$, level: level, logger: @name }
      line = JsonLine.encode_line(record.merge(message: text[0, MAX_MESSAGE_LENGTH]))
      # A single write, so that the records of concurrent processes do not interleave.
      OPEN_FILE.call(LOG_PATH, OPEN_FLAGS) { |file| file.syswrite(line) }
      nil
    rescue StandardError
      # The run has ended, or the disk is full. There is no other destination for this error.
      nil
    end

    def format_error(error)
      # The message of a NameError inspects its receiver, which may hold the environment.
      ["#{error.class}: #{error.is_a?(NameError) ? error.name : error.message}", *error.backtrace]
    end
  end
end
