entries:
- name: refit.v0.1.0
  skipRange: <0.1.0
name: stable
package: refit
schema: olm.channel
