@echo off
rem No line stands in brackets, as a bracket in a path would end them.
setlocal DisableDelayedExpansion
set "GENGDI_INSTALL=%~dp0setup\install.py"

set GENGDI_PYTHON=py -@PYTHON@
%GENGDI_PYTHON% -I "%GENGDI_INSTALL%" --fits >nul 2>&1 && goto install
set GENGDI_PYTHON=python
%GENGDI_PYTHON% -I "%GENGDI_INSTALL%" --fits >nul 2>&1 && goto install
set GENGDI_PYTHON="%LOCALAPPDATA%\Programs\Python\Python@DIGITS@\python.exe"
%GENGDI_PYTHON% -I "%GENGDI_INSTALL%" --fits >nul 2>&1 && goto install
set GENGDI_PYTHON="%ProgramFiles%\Python@DIGITS@\python.exe"
%GENGDI_PYTHON% -I "%GENGDI_INSTALL%" --fits >nul 2>&1 && goto install
type "%~dp0setup\no-python.txt"
goto failed

:install
%GENGDI_PYTHON% -I "%GENGDI_INSTALL%" || goto failed
if not defined GENGDI_LAUNCHING pause
exit /b 0

:failed
pause
exit /b 1
