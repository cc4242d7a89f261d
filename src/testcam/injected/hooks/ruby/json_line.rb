# Encodes JSON without the json gem: Bundler refuses to start if another version of a gem in the
# Gemfile is already active.
module Testcam
  module JsonLine
    module_function

    # Returns `value`, a hash of strings, numbers, booleans and hashes, as one line of UTF-8 JSON.
    # A key whose value is nil is omitted.
    def encode_line(value)
      "#{encode_value(value)}\n"
    end

    # Returns the bytes of `text` as UTF-8, with U+FFFD for each invalid sequence.
    def to_utf8(text)
      text.to_s.dup.force_encoding('UTF-8').scrub
    end

    def encode_value(value)
      case value
      when Hash
        entries = value.reject { |_, item| item.nil? }
        "{#{entries.map { |name, item| "#{encode_value(name)}:#{encode_value(item)}" }.join(',')}}"
      when Numeric, true, false then value.to_s
      else "\"#{to_utf8(value).gsub(/["\\\x00-\x1f]/) { |character| format('\u%04x', character.ord) }}\""
      end
    end
  end
end
