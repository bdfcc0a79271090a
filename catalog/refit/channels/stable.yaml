entries:
- name: refit.v0.1.0
  skipRange: <0.1.0
- name: refit.v0.2.0
  replaces: refit.v0.1.0
  skipRange: <0.2.0
name: stable
package: refit
schema: olm.channel
