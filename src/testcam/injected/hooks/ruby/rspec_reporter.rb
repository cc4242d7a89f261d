# Reports each attempt of an RSpec example to testcam.
#
# No method here encloses the suite's own code, since RSpec would print it in each backtrace.
require_relative 'channel'

module Testcam
  class RSpecReporter
    SUPPORTED_VERSIONS = /\A3\.(?:[5-9]|\d\d)\./
    # The private methods of RSpec::Core::Reporter without which attempts would be reported wrongly.
    REQUIRED_METHODS = %i[example_started example_finished].freeze
    MAX_MESSAGE_LENGTH = 20_000
    MAX_STACK_DEPTH = 200
    # testcam accepts a timestamp that is up to five seconds old.
    MAX_BACKDATE_S = 4.5

    LOGGER = Logger.new('rspec_reporter')

    def self.supports_rspec?
      RSpec::Core::Version::STRING =~ SUPPORTED_VERSIONS &&
        REQUIRED_METHODS.all? { |name| RSpec::Core::Reporter.method_defined?(name) }
    end

    def initialize(channel)
      @channel = channel
      @attempt_count = 0
      @idle_since = channel.monotonic_time
      # The running example, its first error, and the last example whose `before(:context)` failed.
      @example = @error = @example_with_failed_setup = nil
      @are_expectations_intercepted = false
      register_worker
    end

    def install_hooks
      intercept_calls(RSpec::Core::Reporter, :example_group_started) { register_worker }
      intercept_calls(RSpec::Core::Reporter, :example_started) { |_, example| start_example(example) }
      intercept_calls(RSpec::Core::Reporter, :example_finished) { |_, example| finish_example(example) }
      intercept_calls(RSpec::Core::Reporter, :notify_non_example_exception) do |_, error, context|
        report_standalone_failure(error, context)
      end
      intercept_calls(RSpec::Core::Example, :fail_with_exception) { |example| @example_with_failed_setup = example }
      intercept_calls(RSpec::Core::Example, :set_exception) { |example, error| capture_failure(example, error) }
      intercept_calls(RSpec::Core::Example, :assign_generated_description) { capture_unmet_mocks }
      reporter = self
      RSpec.configuration.prepend_before(:example) do |example|
        LOGGER.suppress_errors('detect_retry') { reporter.detect_retry(example) }
      end
    end

    # Starts a new attempt if `example` is running again. rspec-retry reruns the hooks and the body
    # without notifying any reporter.
    def detect_retry(example)
      if example.equal?(@example) && @error && @has_run_before_hooks
        end_attempt('failed', @error, get_location(example))
        start_attempt(get_title(example), attempt_number: @attempt_number + 1)
      end
      @has_run_before_hooks = true
    end

    private

    # Calls `listener` with the receiver and the arguments before each call of `owner`'s method `name`.
    def intercept_calls(owner, name, &listener)
      unless owner.method_defined?(name) || owner.private_method_defined?(name)
        return LOGGER.log_warning("This RSpec has no #{owner}##{name}")
      end

      interceptor = Module.new
      interceptor.send(:define_method, name) do |*arguments, &block|
        LOGGER.suppress_errors("The listener of #{name}") { listener.call(self, *arguments) }
        super(*arguments, &block)
      end
      # Otherwise Ruby 3 would pass keyword arguments on as a positional hash.
      interceptor.send(:ruby2_keywords, name) if interceptor.respond_to?(:ruby2_keywords, true)
      owner.send(:prepend, interceptor)
    end

    def register_worker
      @channel.register_worker(@channel.environment.key?('TEST_ENV_NUMBER'))
    end

    def start_example(example)
      return if @example

      @example, @has_run_before_hooks = example, false
      intercept_expectations
      # With 0, testcam continues the count of the process in which the example failed.
      attempt_number = RSpec.configuration.only_failures? ? 0 : 1
      includes_setup = example.equal?(@example_with_failed_setup)
      start_attempt(get_title(example), attempt_number: attempt_number, includes_setup: includes_setup)
    end

    # Captures the screen as each expectation fails. An `ensure` may close the page, and
    # `aggregate_failures` may continue, before RSpec receives the error.
    def intercept_expectations
      return if @are_expectations_intercepted || !defined?(RSpec::Expectations::ExpectationNotMetError)

      @are_expectations_intercepted = true
      intercept_calls(RSpec::Expectations::ExpectationNotMetError, :initialize) do |error|
        @capture_times[error] = @channel.capture_screen if @example && !@error
      end
    end

    # Captures the screen if a mock's expectation is unmet. RSpec generates an example's description
    # just before its `after` hooks, and verifies its mocks only after them.
    def capture_unmet_mocks
      return if !@example || @error || !defined?(RSpec::Mocks) || !RSpec::Mocks.space.respond_to?(:proxies)

      space = RSpec::Mocks.space
      doubles = space.proxies.values.flat_map { |proxy| proxy.instance_variable_get(:@method_doubles).values }
      are_all_met = doubles.flat_map(&:expectations).all?(&:expected_messages_received?)
      recorders = space.any_instance_recorders.values
      expects_any_instance = recorders.any? { |recorder| recorder.instance_variable_get(:@expectation_set) }
      @capture_times[:mocks] = @channel.capture_screen if !are_all_met || expects_any_instance
    end

    def capture_failure(example, error)
      return if !example.equal?(@example) || @error

      @error = error
      cause = get_first_error(error)
      cause = :mocks if cause.class.name == 'RSpec::Mocks::MockExpectationError'
      @failure_time = @capture_times[cause] || @channel.capture_screen
    end

    def finish_example(example)
      return unless example.equal?(@example)

      @example = nil
      result = example.execution_result
      status = result.status == :pending ? 'skipped' : result.status.to_s
      # An example with no description has a generated one only now.
      end_attempt(status, result.exception, get_location(example).merge(title: get_title(example)))
    end

    # Reports an `error` outside any example, such as in `after(:context)`. `context` says where.
    def report_standalone_failure(error, context)
      return if @example

      title = JsonLine.to_utf8(context).lines.first.strip.chomp('.').delete('`')
      start_attempt(title, attempt_number: 1, includes_setup: true)
      end_attempt('failed', error, {})
    end

    # `includes_setup` backdates the start to the end of the previous attempt.
    def start_attempt(title, attempt_number:, includes_setup: false)
      @attempt_count += 1
      @attempt_number, @error, @failure_time = attempt_number, nil, nil
      @capture_times = {}.compare_by_identity
      now = @channel.monotonic_time
      start_time = includes_setup ? [@idle_since, now - MAX_BACKDATE_S].max : now
      @channel.write_mark('start', id: attempt_id, title: title, attempt: attempt_number, monotonic: start_time)
    end

    def end_attempt(status, error, fields)
      if status == 'failed'
        cause = get_first_error(error)
        failure_time = @failure_time || @capture_times[cause] || @channel.capture_screen
        now = @channel.monotonic_time
        fields = fields.merge(describe_error(cause)).merge(monotonic: now, failed_ago: now - failure_time)
      end
      @channel.write_mark('end', fields.merge(id: attempt_id, status: status))
      @idle_since = @channel.monotonic_time
    end

    def attempt_id
      "#{$$}/#{@attempt_count}"
    end

    def get_first_error(error)
      error.respond_to?(:all_exceptions) ? get_first_error(error.all_exceptions.first) : error
    end

    def describe_error(error)
      prefix = error.class.name.to_s.start_with?('RSpec::') ? '' : "#{error.class}: "
      stack = Array(error.backtrace).first(MAX_STACK_DEPTH).map { |line| JsonLine.to_utf8(line) }
      { message: "#{prefix}#{JsonLine.to_utf8(error.message)}"[0, MAX_MESSAGE_LENGTH], stack: stack.join("\n") }
    end

    def get_title(example)
      groups = example.example_group.parent_groups.reverse
      file = JsonLine.to_utf8(example.metadata[:rerun_file_path]).sub(%r{\A\./}, '')
      levels = [file, *groups.map(&:description), example.description]
      levels.map { |level| JsonLine.to_utf8(level) }.reject(&:empty?).join(' › ')
    end

    def get_location(example)
      { file: example.metadata[:absolute_file_path], line: example.metadata[:line_number] }
    end
  end
end
