# The entry point of the RSpec hook, loaded through SPEC_OPTS.
require_relative 'log'

module Testcam
  # Removes the hook's files from the results of a Coverage that started before they were loaded.
  module CoverageFilter
    %i[result peek_result].each do |name|
      define_method(name) do |*options|
        files = super(*options)
        files && files.reject { |path, _| path.start_with?("#{__dir__}/") }.freeze
      end
    end
  end

  Logger.new('rspec').suppress_errors('Installing the RSpec hook') do
    Coverage.singleton_class.send(:prepend, CoverageFilter) if defined?(Coverage)
    require_relative 'rspec_reporter'
    channel = Channel.open
    if channel && !RSpecReporter.supports_rspec?
      channel.write_mark('unsupported', title: "RSpec #{RSpec::Core::Version::STRING}")
    elsif channel && !RSpec.configuration.dry_run?
      RSpecReporter.new(channel).install_hooks
    end
  end
end
