from testcam.session import public_variables


def test_only_the_packaged_value_of_a_chromium_key_is_removed(monkeypatch):
    text = 'export GOOGLE_API_KEY="packaged-1"\nexport GOOGLE_DEFAULT_CLIENT_SECRET="packaged-2"\n'
    monkeypatch.setattr(public_variables, "_read_chromium_keys", lambda: text)
    own_variables = {"GOOGLE_DEFAULT_CLIENT_SECRET": "own-value", "API_TOKEN": "packaged-1"}
    environment = {"GOOGLE_API_KEY": "packaged-1", **own_variables}
    assert public_variables.remove_public_variables(environment) == own_variables
