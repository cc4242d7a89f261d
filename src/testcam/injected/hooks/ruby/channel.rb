# The Ruby hooks' connection to testcam: the marks file and the control socket.
#
# It requires no gem, not even the Ruby part of socket: Bundler refuses to start if another version
# of a gem in the Gemfile is already active.
require 'socket.so'
require_relative 'log'

module Testcam
  class Channel
    # Every timeout of the Ruby hooks: how long each control request waits for its response.
    # testcam may have to start a recording for the worker.
    JOIN_TIMEOUT_S = 40
    # testcam may have to capture a frame.
    SYNC_TIMEOUT_S = 8

    LOGGER = Logger.new('channel')

    # Returns the run's channel. Returns nil outside a run, and in a runner that a test has started,
    # which is part of that test.
    def self.open
      return if !ENV['TESTCAM_MARKS'] || !ENV['TESTCAM_CONTROL'] || ENV['TESTCAM_IN_TEST']

      ENV['TESTCAM_IN_TEST'] = '1'
      new(File.open(ENV['TESTCAM_MARKS'], File::WRONLY | File::APPEND, binmode: true))
    rescue SystemCallError => e
      LOGGER.log_debug('Could not open the marks file', e)
      nil
    end

    # Holds references to the methods it calls, since suites stub the clock, files and environment.
    def initialize(marks_file)
      @read_environment, @set_variable = ENV.method(:to_hash), ENV.method(:[]=)
      @select, @open_socket = IO.method(:select), UNIXSocket.method(:new)
      @clock_gettime = Process.method(:clock_gettime)
      @control_path = ENV['TESTCAM_CONTROL']
      @marks_file = marks_file
      @marks_file.sync = true
      @worker_id = ''
      @registered_pid = @synced_environment = nil
    end

    def monotonic_time
      @clock_gettime.call(Process::CLOCK_MONOTONIC)
    end

    def environment
      @read_environment.call
    end

    # Registers this process, once, as one that runs tests. If it is a fork or `is_parallel`,
    # testcam records its windows apart from those of other workers.
    def register_worker(is_parallel)
      return if @registered_pid == $$

      is_fork = !@registered_pid.nil?
      response = send_request('join', JOIN_TIMEOUT_S, parallel: is_parallel || is_fork, display: display_name)
      variables = response[/"env":\{((?:"[^"]*":"[^"]*",?)*)\}/, 1].to_s
      variables.scan(/"([^"]*)":"([^"]*)"/) { |name, value| @set_variable.call(name, value) }
      @registered_pid, @worker_id = $$, environment['TESTCAM_LANE'].to_s
    end

    # Blocks until testcam has stored the current frame. Returns the time.
    def capture_screen
      sync_environment(failing: @worker_id)
      monotonic_time
    end

    # Appends a line with `event` and `fields` to the marks file.
    def write_mark(event, fields)
      # A new variable may be a secret, or name a display that the suite has started.
      sync_environment if @synced_environment != environment
      defaults = { event: event, runner: $$, lane: @worker_id, screen: display_name, monotonic: monotonic_time }
      @marks_file.write(JsonLine.encode_line(defaults.merge(fields)))
    rescue SystemCallError, IOError => e
      LOGGER.log_warning("Could not write the #{event} mark", e)
    end

    private

    def display_name
      environment['DISPLAY'].to_s
    end

    def sync_environment(fields = {})
      @synced_environment = environment
      send_request('sync', SYNC_TIMEOUT_S, fields.merge(env: @synced_environment))
    end

    # Sends a control request and returns the response's JSON, which is empty if the request failed.
    def send_request(operation, timeout_s, fields)
      socket = @open_socket.call(@control_path)
      socket.write(JsonLine.encode_line(fields.merge(op: operation, pid: $$)))
      raise IOError, "no response within #{timeout_s} s" unless @select.call([socket], nil, nil, timeout_s)

      socket.gets("\n").to_s
    rescue StandardError => e
      LOGGER.log_warning("The #{operation} request failed", e)
      ''
    ensure
      socket.close if socket
    end
  end
end
